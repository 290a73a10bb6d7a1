"""These tests run the real pytest."""

import pytest

# Treadle's plugin cannot load in the second form, so pytest's own XML is read.
BOTH_WAYS = pytest.mark.parametrize("start", ["pytest", "PYTHONPATH=src pytest"])
ONE_TEST = "def test_a():\n    pass\n"

SUITE = """
import subprocess, sys, pytest

class TestX:
    @pytest.mark.parametrize("n", [1, "a.b::c"])
    def test_y(self, n):
        assert n == 1

@pytest.fixture
def bad_teardown():
    yield
    raise OSError("cannot clean up")

def test_teardown(bad_teardown):
    pass

@pytest.mark.skip(reason="not today")
def test_skip():
    pass

@pytest.mark.xfail
def test_xfail():
    assert False

@pytest.mark.parametrize("path", [__file__], ids=[__file__])
def test_inner_run(path, tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner():\\n    assert False\\n")
    assert subprocess.call([sys.executable, "-m", "pytest"], cwd=tmp_path) == 1
"""


@pytest.fixture
def gate(gate):
    # These plugins are slow to load. Leaving them out also shows that the user's options stay.
    gate.env["PYTEST_ADDOPTS"] = "-p no:hypothesispytest -p no:anyio -k 'not slow'"
    return gate


@BOTH_WAYS
def test_ids_are_node_ids_from_the_root(gate, start):
    gate.write(
        {
            "api/pytest.ini": "",
            "api/v1.0 tests/test_a.py": SUITE,
            "api/test_later.py": "import not_written_yet\n",
        }
    )
    file = "api/v1.0 tests/test_a.py"
    assert gate.run(f"{start} -q api") == {
        "api/test_later.py": "failed",
        f"{file}::TestX::test_y[1]": "passed",
        f"{file}::TestX::test_y[a.b::c]": "failed",
        f"{file}::test_teardown": "failed",
        f"{file}::test_skip": "skipped",
        f"{file}::test_xfail": "skipped",
        f"{file}::test_inner_run[{file}]": "passed",
    }
    failed = gate.cases[f"{file}::TestX::test_y[a.b::c]"]
    assert (failed.name, failed.file) == ("test_y", file)
    assert "assert 'a.b::c' == 1" in failed.message
    unloaded = gate.cases["api/test_later.py"]
    assert (unloaded.name, unloaded.file) == ("", "api/test_later.py")
    assert "not_written_yet" in unloaded.message
    assert "not today" in gate.cases[f"{file}::test_skip"].message
    assert not gate.recording.broke_the_gate(gate.output)


def test_two_runs_and_workers(gate):
    gate.write({"a/test_a.py": ONE_TEST, "b/test_b.py": ONE_TEST + "def test_slow(): 1 / 0\n"})
    assert gate.run("pytest a && cd b && python -m pytest -n 2") == {
        "a/test_a.py::test_a": "passed",
        "b/test_b.py::test_a": "passed",
    }


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, "pytest -q --junitxml=own.xml"),
        ({"pytest.ini": "[pytest]\naddopts = --junitxml=own.xml"}, "PYTHONPATH=src pytest"),
        ({"a/pytest.ini": "[pytest]\naddopts = --junitxml=own.xml"}, "pytest a"),
    ],
)
def test_the_users_report_is_written_and_not_counted_twice(gate, files, command):
    gate.write({"a/test_a.py": ONE_TEST, **files})
    assert list(gate.run(command, globs=["own.xml"]).values()) == ["passed"]
    assert 'name="test_a"' in (gate.root / "own.xml").read_text()


def test_an_exit_at_import_gives_no_report(gate):
    gate.write({"test_a.py": "import os\nos._exit(0)\n" + ONE_TEST})
    assert gate.run("pytest; PYTHONPATH=src pytest") is None
    assert gate.code == 0


def test_no_tests_give_an_empty_report(gate):
    assert gate.run("pytest") == {}


def test_a_gate_without_the_xml_plugin(gate):
    gate.write({"test_a.py": ONE_TEST})
    assert gate.run("pytest -p no:junitxml") == {"test_a.py::test_a": "passed"}
    assert gate.run("PYTHONPATH=src pytest -p no:junitxml") is None
    assert gate.recording.broke_the_gate(gate.output)


def test_a_makefiles_default_still_applies(gate):
    gate.write(
        {
            "Makefile": "export PYTHONPATH ?= src\ntest:\n\tpytest\n",
            "src/shop.py": "",
            "test_a.py": "import shop\n" + ONE_TEST,
        }
    )
    assert gate.run("make test") == {"test_a.py::test_a": "passed"}


def test_an_extended_path_still_holds_the_current_folder(gate):
    gate.write({"shop.py": "", "tests/test_a.py": "import shop\n" + ONE_TEST})
    assert gate.run("PYTHONPATH=src:$PYTHONPATH pytest") == {"tests/test_a.py::test_a": "passed"}
