"""Real clients run in bubblewrap, and reach the tests' own servers through the allow-list."""

import base64
import os
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.sandbox.network_rig import (
    BWRAP,
    CURL,
    Shouter,
    command,
    curl,
    make_certificate,
    python,
    run,
    serve,
)
from treadle.sandbox.network import restricted_network
from treadle.sandbox.network import server as server_module

URLLIB = """
import ssl, sys, urllib.request
context = ssl.create_default_context(cafile=sys.argv[2])
print(urllib.request.urlopen(sys.argv[1], context=context).read().decode(), end="")
"""
SHOUT = """
import socket, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as server:
    server.sendall(b"select")
    server.shutdown(socket.SHUT_WR)
    print(server.makefile().read(), end="")
"""
PROXY = """
import os, socket, sys
def connect():
    return socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2])))
"""
SEND_RAW = f"""{PROXY}
proxy = connect()
proxy.sendall(sys.stdin.buffer.read())
proxy.shutdown(socket.SHUT_WR)
print(proxy.makefile().read())
"""


@pytest.fixture
def restrict(tmp_path):
    return lambda *hosts, **env: restricted_network(hosts, env, tmp_path)


@pytest.fixture
def site():
    with serve("127.0.0.2") as server:
        yield server


@pytest.fixture
def other():
    with serve("127.0.0.3") as server:
        yield server


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("client", ["curl", "urllib"])
def test_only_a_listed_host_answers(restrict, certificate, client, scheme):
    def get(network, server):
        if client == "curl":
            return curl(network, "--include", "--cacert", certificate, server.url)
        return run(network, *python(URLLIB, server.url, certificate))

    tls = certificate if scheme == "https" else None
    with serve("127.0.0.2", certificate=tls) as site, serve("127.0.0.3", certificate=tls) as other:
        with restrict("127.0.0.2") as network:
            assert get(network, site).stdout.endswith("hello")
            assert network.refused == ()
            refusal = get(network, other)
        assert "403" in refusal.stdout + refusal.stderr
        assert f"--allow-host {other.address}" in refusal.stdout + refusal.stderr
        assert (network.refused, other.requests) == ((other.address,), [])
        assert get(None, other).stdout.endswith("hello")


def test_another_port_and_a_direct_connection_do_not_answer(restrict, site):
    with serve("127.0.0.2") as second, restrict(site.address) as network:
        assert curl(network, second.url).stdout.startswith("Treadle's sandbox refused")
        assert curl(network, "--noproxy", "*", site.url).returncode == 7
        assert curl(None, "--noproxy", "*", site.url, second.url).stdout == "hellohello"


def test_only_a_listed_name_is_looked_up(restrict, site, monkeypatch):
    asked = []

    def look_up(name, port, **_):
        asked.append(name)
        if name == "gone.site.invalid":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(0, 0, 0, "", (address, port)) for address in ("127.0.0.4", "127.0.0.2")]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    urls = [f"http://{name}.invalid:{site.port}" for name in ("secret", "gone.site", "WWW.site")]
    with restrict("*.site.invalid", site.address) as network:
        refusal, failure, answer = curl(network, *urls).stdout.splitlines()
    assert f"--allow-host secret.invalid:{site.port}" in refusal
    assert failure.endswith(f"reach gone.site.invalid:{site.port}: Name or service not known.")
    assert answer == "hello"
    assert asked == ["gone.site.invalid", "www.site.invalid"]
    assert network.refused == (f"secret.invalid:{site.port}",)


@pytest.mark.parametrize(
    "header", ["Expect:", "Expect: 100-continue", "Transfer-Encoding: chunked"]
)
def test_a_large_body_passes_both_ways(restrict, site, header):
    body = "".join(f"{number}\n" for number in range(300_000))
    with restrict(site.address) as network:
        assert (
            curl(network, "-H", header, "--data-binary", "@-", site.url, stdin=body).stdout == body
        )


def test_a_refused_upload_still_gets_its_explanation(restrict, site, other):
    code = "import sys, urllib.request as r; r.urlopen(sys.argv[1], bytes(20_000_000))"
    with restrict(site.address) as network:
        assert f"--allow-host {other.address}" in run(network, *python(code, other.url)).stderr


@pytest.mark.parametrize("options", [(), ("--proxytunnel",)])
def test_an_event_arrives_before_the_stream_ends(restrict, site, options):
    with restrict(site.address) as network:
        argv, env = command(network, (*CURL, "--no-buffer", *options, f"{site.url}/events"))
        with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE) as client:
            assert client.stdout.readline() == b"first\n"
            site.proceed.set()
            assert client.stdout.read() == b"second\n"
        assert client.returncode == 0


def test_a_websocket_passes(restrict, site):
    code = f"""{PROXY}
proxy = connect()
proxy.sendall(b"GET {site.url}/ HTTP/1.1\\r\\nHost: x\\r\\nUpgrade: websocket\\r\\n\\r\\n")
answer = proxy.makefile()
while answer.readline().strip():
    pass
proxy.sendall(b"ping\\n")
print(answer.read())
"""
    with restrict(site.address) as network:
        assert run(network, *python(code)).stdout.strip() == "PING"
    assert site.requests[0][1]["Host"] == site.address


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        ("\x16\x03\x01 not HTTP\r\n\r\n", "400 .*not valid HTTP"),
        ("GET / HTTP/1.1\r\nHost: ADDRESS\r\n\r\n", "400 .*absolute"),
        ("GET https://ADDRESS/ HTTP/1.1\r\nHost: x\r\n\r\n", "400 .*only through CONNECT"),
        ("CONNECT a.invalid HTTP/1.1\r\nHost: x\r\n\r\n", "400 .*invalid host"),
        ("GET http://ADDRESS@a.invalid/ HTTP/1.1\r\nHost: ADDRESS\r\n\r\n", "403 .*a.invalid:80"),
        ("GET http://ADDRESS/garbage HTTP/1.1\r\nHost: x\r\n\r\n", "502 .*no valid HTTP answer"),
        ("CONNECT ADDRESS HTTP/1.0\r\n\r\nGET / HTTP/1.1\r\n\r\n", "(?s)200 .*hello"),
    ],
)
def test_an_unusual_request_gets_a_plain_answer(restrict, site, sent, answer):
    with restrict(site.address) as network:
        got = run(network, *python(SEND_RAW), stdin=sent.replace("ADDRESS", site.address))
    assert re.match(answer, got.stdout.removeprefix("HTTP/1.1 "))


def test_allowed_traffic_goes_through_the_users_proxy(restrict, site):
    proxy = f"http://me:p%40ss@{site.address}"
    with restrict("a.invalid", HTTP_PROXY=proxy, HTTPS_PROXY=proxy) as network:
        assert curl(network, "--http1.0", "http://a.invalid/x?y").stdout == "hello"
        assert curl(network, "--proxytunnel", "http://a.invalid:81/z").stdout == "hello"
        assert "--allow-host b.invalid:80" in curl(network, "http://b.invalid").stdout
    login = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert [(line, headers["Proxy-Authorization"]) for line, headers in site.requests] == [
        ("GET http://a.invalid/x?y HTTP/1.0", login),
        ("CONNECT a.invalid:81 HTTP/1.1", login),
        ("GET /z HTTP/1.1", None),
    ]
    assert "p%40ss" not in str((network.env, network.prefix))


def test_a_refusal_by_the_users_proxy_is_not_blamed_on_the_list(restrict, site):
    with restrict("a.invalid", https_proxy=site.address) as network:
        answer = curl(network, "--include", "https://a.invalid").stdout
    assert f"The proxy at {site.address} answered 407 for a.invalid:443." in answer
    assert network.refused == ()


@pytest.mark.parametrize("header", ["Connection: keep-alive", "Upgrade: h2c"])
def test_a_second_request_on_a_connection_goes_nowhere(restrict, site, header):
    code = f"""{PROXY}
proxy = connect()
request = "POST http://%s/ HTTP/1.1\\r\\nHost: x\\r\\nContent-Length: 0\\r\\n{header}\\r\\n\\r\\n"
proxy.sendall((request % "a.invalid" + request % "b.invalid").encode())
print(proxy.recv(1000))
proxy.sendall((request % "b.invalid").encode())
proxy.shutdown(socket.SHUT_WR)
proxy.makefile().read()
"""
    with restrict("a.invalid", http_proxy=site.url) as network:
        assert "Connection: close" in run(network, *python(code)).stdout
    assert [line for line, _ in site.requests] == ["POST http://a.invalid/ HTTP/1.1"]


@pytest.mark.parametrize("listed", ["localhost:PORT", "127.0.0.1:PORT", "localhost"])
def test_a_listed_port_of_the_machine_needs_no_proxy(restrict, listed):
    with (
        serve("127.0.0.1", Shouter) as database,
        restrict(listed.replace("PORT", str(database.port))) as network,
    ):
        assert run(network, *python(SHOUT, "localhost", database.port)).stdout == "SELECT"
    assert network.refused == ()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_another_port_of_the_machine_is_refused_and_reported(restrict, host):
    if host == "::1" and "lo" not in Path("/proc/net/if_inet6").read_text():
        pytest.skip("This machine has no IPv6 loopback.")
    with serve(host) as server:
        with restrict("a.invalid") as network:
            assert curl(network, server.url).returncode in (7, 55, 56)
            assert network.refused == (f"localhost:{server.port}",)
        assert server.requests == []
        assert curl(None, server.url).stdout == "hello"
        with restrict(*network.refused) as network:
            assert curl(network, server.url).stdout == "hello"


def test_a_gates_own_server_answers(restrict):
    code = """
import http.server, threading, urllib.request
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
server = http.server.socketserver.TCPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for host in ("localhost", "127.0.0.1"):
    print(urllib.request.urlopen(f"http://{host}:{server.server_address[1]}").status)
"""
    with restrict("a.invalid") as network:
        assert run(network, *python(code)).stdout.split() == ["200", "200"]
    assert network.refused == ()


def test_the_prefix_leaves_the_command_as_it_would_be(restrict, tmp_path):
    script = tmp_path / "hook"
    script.write_text(
        'cat; echo "$@"; grep ^Sig[IB] /proc/self/status; ls /proc/self/fd; env; exit 7'
    )
    script.chmod(0o755)
    with restrict("a.invalid") as network:
        argv, env = command(network, (script, "--", "a b", "-c"))
        bare, prefixed = (
            subprocess.run(each, env=env, input=b"input\n", capture_output=True)
            for each in ([*BWRAP, "--", *argv[-4:]], argv)
        )
        assert run(network, "sh", "-c", "kill -PIPE $$").returncode == 128 + signal.SIGPIPE
    assert prefixed.stdout.startswith(b"input\n-- a b -c\nSig")
    assert sorted(prefixed.stdout.splitlines()) == sorted(bare.stdout.splitlines())
    assert (prefixed.returncode, prefixed.stderr) == (7, b"")


def test_a_failure_of_the_prefix_is_one_line(restrict):
    with restrict("a.invalid") as network:
        missing = run(network, "no-such-program")
    late = run(network, "echo", "ran")
    for failed, cause in ((missing, "'no-such-program' could not be"), (late, "The network could")):
        assert (failed.returncode, failed.stdout, failed.stderr.count("\n")) == (1, "", 1)
        assert failed.stderr.startswith(f"treadle-sandbox: {cause}")


def test_the_prefix_needs_only_its_readable_paths_and_a_folder_of_any_length(tmp_path, site):
    folder = tmp_path / ("long name " * 20)
    folder.mkdir()
    with restricted_network([site.address], {}, folder) as network:
        mounts = [
            word
            for hidden in ("/root", "/home", "/opt", "/tmp")
            if os.path.isdir(hidden)
            for word in ("--tmpfs", hidden)
        ]
        for path in (*network.readable, folder):
            mounts += ["--ro-bind", path, path]
        assert run(network, *CURL, site.url, mounts=mounts).stdout == "hello"


def test_networks_in_several_threads_keep_their_own_lists(tmp_path, site, other):
    def attempt(number):
        (folder := tmp_path / str(number)).mkdir()
        with restricted_network([(site, other)[number % 2].address], {}, folder) as network:
            assert curl(network, site.url, other.url).stdout.count("hello") == 1
        return network.refused

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(attempt, range(4))) == [(other.address,), (site.address,)] * 2


def test_connections_beyond_the_limit_wait_their_turn(restrict, site, monkeypatch):
    monkeypatch.setattr(server_module, "MAX_CONNECTIONS", 2)
    code = f"""{PROXY}
import select
first, second, third = connect(), connect(), connect()
third.sendall(b"GET {site.url}/ HTTP/1.0\\r\\n\\r\\n")
print(len(select.select([third], [], [], 0.2)[0]))
first.close()
print(third.recv(12).decode())
"""
    with restrict(site.address) as network:
        assert run(network, *python(code)).stdout == "0\nHTTP/1.1 200\n"


def resources_in_use():
    threads = [each for each in threading.enumerate() if each.name == "sandbox-network"]
    return len(threads), len(os.listdir("/proc/self/fd"))


def test_nothing_is_left_of_open_connections_and_stray_messages(restrict, tmp_path, monkeypatch):
    monkeypatch.setattr(server_module, "MAX_CONNECTIONS", 4)
    code = f"""{PROXY}
os.chdir(sys.argv[1])
sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
sender.connect("network.sock")
idle, listener = socket.socket(), socket.create_server(("127.0.0.1", 0))
for descriptors in [[], [0, 1], [idle.fileno(), sender.fileno()]] * 9 + [[listener.fileno()]]:
    socket.send_fds(sender, [b"stray" * 99], descriptors)
try:
    socket.create_connection(listener.getsockname()).recv(1)
except ConnectionResetError:
    print("reset")
listener.shutdown(socket.SHUT_RDWR)
for _ in range(4):
    proxy = connect()
    proxy.sendall(b"CONNECT %s HTTP/1.0\\r\\n\\r\\n" % sys.argv[2].encode())
    print(proxy.recv(99).split()[1].decode())
connect()
"""
    with socket.create_server(("127.0.0.2", 0)) as silent:
        address = f"127.0.0.2:{silent.getsockname()[1]}"
        before = resources_in_use()
        with restrict(address) as network:
            output = run(network, *python(code, tmp_path, address)).stdout
            assert output.split() == ["reset", *["200"] * 4]
            assert resources_in_use()[0] > 4
        threads, descriptors = resources_in_use()
    assert threads == 0
    assert descriptors <= before[1]
    assert list(tmp_path.iterdir()) == []


def test_many_processes_can_use_one_prefix_in_turn(restrict, site):
    with restrict(site.address) as network:
        for _ in range(server_module.MAX_SANDBOXES + 2):
            assert curl(network, site.url).stdout == "hello"
