"""These tests of --allow-host's values and of the proxy variables make no connection."""

import socket

import pytest

from treadle.core.errors import TreadleError
from treadle.core.hosts import AllowedHost, Destination
from treadle.sandbox.network.allow_list import MAX_REFUSALS, AllowList, Refused
from treadle.sandbox.network.upstream import Upstreams
from treadle.sandbox.network.variables import proxy_variables


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" Example.COM. ", "example.com"),
        ("example.com.:443", "example.com:443"),
        ("*.Example.com:8443", "*.example.com:8443"),
        ("*.localhost", "*.localhost"),
        ("Bücher.example", "xn--bcher-kva.example"),
        ("faß.example", "xn--fa-hia.example"),
        ("my_db", "my_db"),
        ("192.0.2.1:22", "192.0.2.1:22"),
        ("[2001:DB8:0::1]:443", "[2001:db8::1]:443"),
        ("2001:db8::1", "[2001:db8::1]"),
        ("[::ffff:192.0.2.1]", "192.0.2.1"),
        ("127.0.0.1:5432", "localhost:5432"),
        ("[::1]", "localhost"),
        ("0.0.0.0:11434", "localhost:11434"),
        ("https://example.com/x?y=a:b", "example.com:443"),
        ("HTTP://me:word@example.com", "example.com:80"),
        ("http://127.0.0.1:11434/v1", "localhost:11434"),
        ("postgres://localhost:5432/app", "localhost:5432"),
    ],
)
def test_every_spelling_of_a_host_means_the_same(typed, meant):
    assert str(AllowedHost.parse(typed)) == meant
    assert AllowedHost.parse(meant) == AllowedHost.parse(typed)


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        *(
            (typed, "one HOST or HOST:PORT")
            for typed in (
                *("", "*", "*.", "a.*.example", "*example.com", ".example.com", "a..example"),
                *("a.example,b.example", "a b", "a\nb", "a\0", "example.com/x", "192.0.2.0/24"),
                *("127.1", "0x7f000001", "192.0.2.256", "[::1", "[a.example]", "https://[x"),
                *("[2001:db8::1%eth0]", "a" * 64, "☃\u200d.example", "\udcff", "https://"),
            )
        ),
        *((f"example.com:{port}", "1 to 65535") for port in ("", "0", "65536", "https", "٤٤٣")),
        ("*.192.0.2.1", "a domain after"),
        ("*.127.0.0.1", "a domain after"),
        ("ssh://example.com/x", "a URL that has a port"),
        ("localhost:80", "1024 or more"),
        ("http://localhost/v1", "1024 or more"),
    ],
)
def test_a_bad_host_says_what_is_wanted(typed, wanted):
    with pytest.raises(ValueError, match=wanted):
        AllowedHost.parse(typed)


@pytest.mark.parametrize(
    ("listed", "destination", "is_allowed"),
    [
        ("example.com", "EXAMPLE.com.:22", True),
        ("example.com", "www.example.com:443", False),
        ("example.com:443", "example.com:80", False),
        ("*.example.com", "a.b.example.com:443", True),
        ("*.example.com", "example.com:443", False),
        ("*.example.com", "badexample.com:443", False),
        ("*.example.com", "a.example.com.invalid:443", False),
        ("localhost", "[::1]:3000", True),
        ("localhost", "127.0.0.2:3000", False),
    ],
)
def test_what_a_host_allows(listed, destination, is_allowed):
    assert AllowedHost.parse(listed).allows(Destination.parse(destination)) == is_allowed


@pytest.mark.parametrize(
    ("address", "missing"),
    [
        ("127.0.0.1", "localhost:8080"),
        ("0.0.0.0", "localhost:8080"),
        ("::ffff:127.0.0.9", "127.0.0.9:8080"),
        ("169.254.7.7", "169.254.7.7:8080"),
        ("fe80::7", "[fe80::7]:8080"),
    ],
)
def test_a_local_address_behind_a_name_must_be_listed_itself(monkeypatch, address, missing):
    found = [(0, 0, 0, "", (address, 8080))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    name, destination = AllowedHost("*.invalid"), Destination("app.invalid", 8080)
    allow_list = AllowList([name])
    with pytest.raises(Refused, match=r"app\.invalid:8080, which resolves to"):
        allow_list.addresses(destination)
    assert allow_list.refused() == (missing,)
    assert AllowList([name, AllowedHost.parse(missing)]).addresses(destination) == [address]
    found.append((0, 0, 0, "", ("192.0.2.1", 8080)))
    assert allow_list.addresses(destination) == ["192.0.2.1"]


def test_refusals_are_distinct_ordered_and_bounded():
    allow_list = AllowList([])
    for port in (2, 1, 2, *range(1, 500)):
        with pytest.raises(Refused):
            allow_list.check(Destination("a.invalid", port))
    assert allow_list.refused()[:3] == ("a.invalid:2", "a.invalid:1", "a.invalid:3")
    assert len(allow_list.refused()) == MAX_REFUSALS


@pytest.mark.parametrize(
    ("no_proxy", "destination", "is_direct"),
    [
        ("", "a.invalid:443", False),
        ("", "127.0.0.2:443", True),
        ("*", "a.invalid:443", True),
        ("<local>, .Corp.invalid", "git.corp.invalid:443", True),
        ("*.corp.invalid", "git.corp.invalid:443", True),
        ("corp.invalid", "corp.invalid:443", True),
        ("corp.invalid", "notcorp.invalid:443", False),
        ("corp.invalid:80", "corp.invalid:443", False),
        ("192.0.2.0/24", "192.0.2.7:443", True),
        ("192.0.2.0/24", "[2001:db8::1]:443", False),
    ],
)
def test_the_users_no_proxy_is_followed(no_proxy, destination, is_direct):
    upstreams = Upstreams({"HTTPS_PROXY": "proxy.invalid:3128", "NO_PROXY": no_proxy})
    assert (upstreams.choose(Destination.parse(destination), is_tunnel=True) is None) == is_direct


@pytest.mark.parametrize("proxy", ["socks5://me:hunter2@a.invalid:1080", "http://me:hunter2@:x"])
def test_an_unusable_proxy_is_named_without_its_password(proxy):
    with pytest.raises(TreadleError, match="the proxy that ALL_PROXY names") as caught:
        Upstreams({"ALL_PROXY": proxy})
    assert "hunter2" not in str(caught.value)
    usable = Upstreams(
        {"ALL_PROXY": proxy, "http_proxy": "a.invalid:1", "https_proxy": "a.invalid:2"}
    )
    assert usable.choose(Destination("b.invalid", 443), is_tunnel=True).address.port == 2


def test_the_users_proxy_settings_are_replaced_and_others_stay():
    proxy = "http://me:hunter2@proxy.invalid:3128"
    names = ("ALL_PROXY", "https_proxy", "Http_Proxy", "npm_config_https_proxy", "PIP_PROXY")
    env = dict.fromkeys(names, proxy) | {
        "GOPROXY": "off",
        "TRUST_PROXY": "1",
        "GRADLE_OPTS": "-Xmx1g -Dhttps.proxyPassword='a hunter2'",
    }
    inside = env | proxy_variables(61080, env)
    assert "hunter2" not in str(inside)
    assert (inside["GOPROXY"], inside["TRUST_PROXY"]) == ("off", "1")
    assert inside["GRADLE_OPTS"].split()[:2] == ["-Xmx1g", "-Dhttp.proxyHost=127.0.0.1"]
