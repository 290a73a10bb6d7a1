"""These tests cover what is read from a gate's command and from its plain output."""

import pytest

from tests.support.programs import need
from treadle.test_reports import failure_lines, missing_program, names_a_test_runner

RUNS_TESTS = [
    "pytest -q",
    "PYTHONPATH=src .venv/bin/python -m pytest",
    "uv run tox -e py",
    "npm test",
    "npm run test:unit",
    "cd web && npx vitest run",
    "node --test",
    "go vet ./... && go test ./...",
    "cargo +nightly test",
    "make -C api lint test",
    "./gradlew :app:test",
    "./gradlew check",
    "mvn -q verify",
]
RUNS_NO_TESTS = [
    "true",
    "test -f x",
    "make lint && test -f x",
    "ruff check tests",
    "npm run lint -- tests/",
    "cat pytest.ini jest.config.js",
    "go vet ./test/...",
    "cargo clippy --tests",
    "mvn package -DskipTests",
    "./gradlew build -x test",
]


@pytest.mark.parametrize("command", RUNS_TESTS + RUNS_NO_TESTS)
def test_names_a_test_runner(command):
    assert names_a_test_runner(command) == (command in RUNS_TESTS)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("absent-tool -q", "absent-tool"),
        ("bash -c 'absent-tool -q'", "absent-tool"),
        ("bash -c .venv/bin/absent", ".venv/bin/absent"),
        ("env absent-tool", "absent-tool"),
        ("make direct", "absent-tool"),
        ("make shell", "absent-tool"),
        ("make module", "absent_tool"),
        ("npm test", "absent-tool"),
        ("python -m absent_tool", "absent_tool"),
        ("python -c 'import absent_tool'", ""),
        ("python -m absent_tool; echo 1 failed; false", ""),
        ("absent-tool; false", ""),
        ("exit 127", ""),
        ("printf 'error: Failed to spawn: tool\\n  cause: No such file'; exit 2", "tool"),
    ],
)
def test_missing_program(gate, command, name):
    if command.startswith(("npm", "make")):
        need(command.split()[0])
    rules = (
        "direct:\n\tabsent-tool\nshell:\n\ttrue; absent-tool\nmodule:\n\tpython -m absent_tool\n"
    )
    gate.write({"Makefile": rules, "package.json": '{"scripts": {"test": "absent-tool"}}'})
    gate.run(command, npm_config_update_notifier="false")
    assert missing_program(gate.code, gate.output) == name


@pytest.mark.parametrize(
    "failure",
    [
        "src/a.c:3:1: error: expected ';'",
        "src/a.py:3:1: F401 `os` is imported but unused",
        "src/a.ts(3,1): error TS2322: wrong type",
        "error[E0425]: cannot find value",
        "  3:1  error  'x' is not defined  no-undef",
        "FAIL: test_total (tests.CartTest)",
        "make: *** [Makefile:2: test] Error 1",
    ],
)
def test_failure_lines_finds_an_early_failure(tmp_path, failure):
    earlier = "error: of an earlier gate\n"
    noise = "test_error_page (ERROR) ... ok\n" * 500
    log = tmp_path / "log"
    log.write_text(f"{earlier}{noise}before\n\x1b[31m{failure}\x1b[0m\r\nafter\n{noise}the end\n")
    text = failure_lines(log, len(earlier))
    assert f"before\n{failure}\nafter\n" in text and text.endswith("the end")
    assert "earlier" not in text and len(text.splitlines()) < 20


@pytest.mark.parametrize("limit", [0, 10, 500, 4000])
@pytest.mark.parametrize("line", [b"error: \xff\n", b"plain\n", b"no newline"])
def test_failure_lines_keeps_to_its_limit(tmp_path, line, limit):
    (tmp_path / "log").write_bytes(line * 20_000)
    text = failure_lines(tmp_path / "log", 0, limit)
    assert min(1, limit) <= len(text) <= limit
