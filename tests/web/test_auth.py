import json
import re
import stat

import psutil

from tests.support.project import wait_for
from treadle.web.auth import MAX_REQUEST_BYTES, Auth
from treadle.web.routes import _ACTION_ROUTES

CHANGES = [(verb, re.sub(r"\{.*\}", "j", path)) for verb, path, *_ in _ACTION_ROUTES]
READS = [
    *("/", "/jobs/j", "/runs/j", "/static/main.js", "/nowhere", "/api/board", "/api/jobs/j"),
    *("/api/jobs/j/item", "/api/runs/j", "/api/runs/j/task", "/api/runs/j/log", "/api/runs/j/diff"),
    *("/api/backlogs", "/api/runs/j/review"),
]


def cookie(ui):
    return {"Cookie": ui.send("GET", f"/?token={ui.token}", headers={}).headers["set-cookie"]}


def test_every_page_stream_and_route_needs_the_token(ui):
    ui.add_job("touch ran")
    wrong = "x" * len(ui.token)
    for headers in (
        {},
        {"Accept": "text/event-stream"},
        {"Authorization": f"Bearer {wrong}"},
        {"Authorization": "Bearer é"},
        {"Cookie": f"treadle-{ui.port}={wrong}", "Origin": ui.origin},
    ):
        for method, path in [*CHANGES, *(("GET", path) for path in READS)]:
            answer = ui.send(method, f"{path}?token={wrong}", headers=headers)
            assert (answer.status, ui.token in answer.text) == (401, False), (path, headers)
    assert ui.send("GET", f"/api/board?token={ui.token}", headers={}).status == 401
    assert ui.get("jobs/j")["status"] == "idle"


def test_the_printed_token_becomes_a_cookie_and_leaves_the_address(ui):
    answer = ui.send("GET", f"/runs/x?token={ui.token}", headers={})
    assert (answer.status, answer.headers["location"]) == (303, "/runs/x")
    assert "HttpOnly" in answer.headers["set-cookie"]
    stays = ui.send("GET", f"//other.invalid/?token={ui.token}", headers={})
    assert stays.headers["location"] == "/other.invalid/"
    page = ui.send("GET", "/runs/%22%3E%3Cimg%20src=x%3E", headers=cookie(ui))
    assert (page.status, "<img src=x>" in page.text) == (200, False)
    assert "script-src 'self'" in page.headers["content-security-policy"]
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_other_hosts_and_origins_are_refused_even_with_the_token(ui):
    ui.add_job("touch ran")
    known = cookie(ui)
    for foreign in (
        {"Host": f"other.invalid:{ui.port}", "Origin": f"http://other.invalid:{ui.port}"},
        {"Host": "localhost.other.invalid"},
        {"Host": "other.invalid@localhost"},
        {"Origin": "http://other.invalid"},
        {"Origin": f"http://127.0.0.1:{ui.port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ):
        for secret in (known, ui.bearer):
            assert ui.send("GET", "/api/board", headers=secret | foreign).status == 403, foreign
            assert ui.send("POST", "/api/jobs/j/start", headers=secret | foreign).status == 403
    assert ui.send("POST", "/api/jobs/j/start", headers=known).status == 403
    assert ui.get("jobs/j")["status"] == "idle"
    assert ui.send("POST", "/api/jobs/j/pause", headers=known | {"Origin": ui.origin}).status == 200
    assert ui.send("GET", "/", headers=known | {"Host": "localhost:9"}).status == 200  # A tunnel.


def test_on_every_interface_addresses_are_known_and_strange_names_are_not():
    names = ("192.0.2.7:1", "[2001:db8::1]:1", "other.invalid:1")
    assert [Auth("t", "0.0.0.0", 1).accepts_host(name) for name in names] == [True, True, False]
    assert [Auth("t", "127.0.0.1", 1).accepts_host(name) for name in names] == [False] * 3


def test_get_changes_nothing_and_serves_no_path_that_is_asked_for(ui):
    ui.add_job("touch ran")
    before = ui.get("jobs/j")
    for path in {path for _, path in CHANGES} - {"/api/jobs/j"}:
        assert ui.send("GET", path).status in (404, 405), path
    assert ui.get("jobs/j") == before
    for path in (
        "/static/../auth.py",
        "/static/%2e%2e/auth.py",
        "/api/runs/../log?task=a&step=1",
    ):
        assert ui.send("GET", path).status == 404


def test_a_request_that_is_too_large_or_malformed_is_refused(ui):
    claimed = ui.bearer | {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    assert ui.send("POST", "/api/jobs", headers=claimed).status == 413
    assert ui.send("POST", "/api/jobs", iter([b" " * MAX_REQUEST_BYTES, b" "])).status == 413
    for body in (b"{", b"[]", b'{"name": 1}', b'{"name": "\xff"}', b'{"other": 1}'):
        answer = ui.send("POST", "/api/jobs", body)
        assert (answer.status, "body" in json.loads(answer.text)["error"]) == (400, True)
    ui.get("board", 400, limit="-1")


def test_it_listens_on_loopback_and_only_the_owner_can_read_its_state(ui, project):
    sockets = psutil.Process(ui.process.pid).net_connections()
    assert [s.laddr.ip for s in sockets if s.status == "LISTEN"] == ["127.0.0.1"]
    state, first = project.home / "state", ui.token
    modes = [stat.S_IMODE((state / n).stat().st_mode) for n in ("", "ui-token", "journal.sqlite")]
    assert modes == [0o700, 0o600, 0o600]
    second = project.treadle("ui", "--no-open", "--port", str(ui.port))
    assert (second.code, "another --port" in second.stderr) == (2, True)
    ui.stop()
    (state / "ui-token").chmod(0o644)
    assert ui.start("--no-open").token != first


def test_the_browser_is_given_a_token_that_works_once(unstarted, project):
    browser = project.program("browser", '#!/bin/sh\necho "$1" > "$STAGE/u"; mv "$STAGE/u" url\n')
    ui = unstarted.start(env={"BROWSER": str(browser)})
    wait_for(lambda: project.exists("url"))
    path = project.read("url").strip().removeprefix(ui.origin)
    assert ui.token not in path
    assert [ui.send("GET", path, headers={}).status for _ in range(2)] == [303, 401]
