"""These are loopback servers for the network tests, and a way to run real clients against them."""

import os
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from tests.support.programs import need

ENV = {"PATH": os.environ["PATH"]}
"""A test's clients never see this machine's own proxy variables."""
CURL = ("curl", "-q", "--silent", "--show-error", "--max-time", "20")
BWRAP = (
    *("bwrap", "--die-with-parent", "--unshare-user", "--unshare-pid", "--unshare-net"),
    *("--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)


def python(code, *arguments):
    return (sys.executable, "-I", "-S", "-c", code, *map(str, arguments))


def command(network, argv, mounts=()):
    """Return the arguments and environment that confine `argv`. With no network it runs bare."""
    if argv[0] == "curl":
        need("curl")
    if network is None:
        return list(argv), ENV
    need("bwrap")
    env = {name: value for name, value in {**ENV, **network.env}.items() if value is not None}
    return [*BWRAP, *mounts, "--", *network.prefix, *argv], env


def run(network, *argv, stdin="", mounts=()):
    argv, env = command(network, argv, mounts)
    return subprocess.run(argv, env=env, input=stdin, capture_output=True, text=True, timeout=30)


def curl(network, *arguments, stdin=""):
    return run(network, *CURL, *arguments, stdin=stdin)


class Site(BaseHTTPRequestHandler):
    """This is a web server. It also plays a company's proxy, which answers for every host."""

    protocol_version = "HTTP/1.1"

    def parse_request(self):
        is_valid = super().parse_request()
        self.server.requests.append((self.requestline, self.headers))
        self.close_connection = False  # A careless server ignores `Connection: close`.
        return is_valid

    def do_GET(self):
        if self.path == "/events":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\nfirst\n")
            self.server.proceed.wait(20)
            self.wfile.write(b"second\n")
            self.close_connection = True
        elif self.path == "/garbage":
            self.wfile.write(b"SSH-2.0-test\r\n")
        elif self.headers["Upgrade"] and self.headers["Connection"] == "Upgrade":
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
            self.wfile.write(self.rfile.readline().upper())
            self.close_connection = True
        else:
            self.answer(b"hello")

    def do_POST(self):
        if self.headers["Transfer-Encoding"]:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(body)

    def do_CONNECT(self):
        status = 200 if self.headers["Proxy-Authorization"] else 407
        self.wfile.write(b"HTTP/1.1 %d Status\r\n\r\n" % status)

    def answer(self, body):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def log_message(self, *_):
        pass


class Shouter(socketserver.StreamRequestHandler):
    """This knows no HTTP. It answers in capitals once the client has closed its half."""

    def handle(self):
        self.wfile.write(self.rfile.read().upper())


@contextmanager
def serve(host, handler=Site, certificate=None):
    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        request_queue_size = 128
        daemon_threads = True

        def handle_error(self, *_):
            pass

    def accept():
        while not ended.is_set():
            server.handle_request()

    with Server((host, 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.port = server.server_address[1]
        server.address = f"[{host}]:{server.port}" if ":" in host else f"{host}:{server.port}"
        server.url = f"{'https' if certificate else 'http'}://{server.address}"
        server.requests, server.proceed, ended = [], threading.Event(), threading.Event()
        thread = threading.Thread(target=accept)
        thread.start()
        try:
            yield server
        finally:
            ended.set()
            server.proceed.set()
            with suppress(OSError):
                server.socket.shutdown(socket.SHUT_RDWR)
            thread.join()


def make_certificate(folder):
    """Write one file that holds a key, and a certificate for 127.0.0.2 and 127.0.0.3."""
    need("openssl")
    path = folder / "site.pem"
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=site "
        "-addext subjectAltName=IP:127.0.0.2,IP:127.0.0.3 -keyout -"
    )
    made = subprocess.run(["openssl", *options.split()], capture_output=True, check=True)
    path.write_bytes(made.stdout)
    return path
