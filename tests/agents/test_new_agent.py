"""A new agent is one module and one table row.

These tests run a copy of the package in which toy_agent.py and its row are the only changes.
"""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

import treadle
from tests.web.conftest import Dashboard

TOY_CLI = r"""#!/bin/sh
if [ "$1" = --version ]; then echo "toy 1.2.3"; exit; fi
cat > "$STAGE/toy.prompt"
echo "$@" > "$STAGE/toy.args"
if [ -e "$STAGE/logged-out" ]; then
    echo '{"event": "fail", "text": "Invalid API key", "status": 401}'
    exit 1
fi
echo made > "$TREADLE_TASK_ID.txt"
cat <<'END'
{"event": "call", "tool": "write", "args": {"path": "the.txt"}}
{"event": "return", "text": "5 bytes written"}
{"event": "say", "text": "The file is written."}
{"event": "done", "text": "status: completed: ok", "tokens": {"in": 900, "out": 40}, "usd": 0.02}
END
"""
FLOW = "default_entrypoint: build\nskills:\n  build: {agent: {runtime: toy}}\n"


@pytest.fixture(scope="module")
def extended_treadle(tmp_path_factory):
    """Return a folder with a copy of the package to which the toy has been added."""
    folder = tmp_path_factory.mktemp("extended")
    agents = shutil.copytree(Path(treadle.__file__).parent, folder / "treadle") / "agents"
    shutil.copy(Path(__file__).with_name("toy_agent.py"), agents / "toy.py")
    table = agents / "__init__.py"
    text = table.read_text().replace("\nTABLE:", "from treadle.agents.toy import Toy\n\nTABLE:")
    table.write_text(text.replace("    Gemini(),\n", "    Gemini(),\n    Toy(),\n"))
    return folder


@pytest.fixture(autouse=True)
def toy(project, extended_treadle):
    project.env["PYTHONPATH"] = str(extended_treadle)
    project.program("toy", TOY_CLI)


@pytest.fixture
def dashboard(project):
    dashboard = Dashboard(project).start("--no-open")
    yield dashboard
    dashboard.stop()


def test_it_works_through_a_backlog(project):
    project.backlog("Add a", "Add b")
    done = project.run("--agent", "toy:small", "--gate", "true")
    assert (done.code, done.outcomes) == (0, {"1": "completed", "2": "completed"})
    assert project.subjects() == ["Add a", "Add b"]
    assert done.report["cost_usd"] == pytest.approx(0.04)
    assert (project.stage / "toy.args").read_text() == "--json --model small\n"
    assert "write: the.txt" in project.treadle("runs", "logs").stdout


def test_it_is_found_on_the_path_and_its_failed_login_pauses_the_run(project):
    project.backlog("Add a")
    (project.bin / "claude").unlink()
    (project.stage / "logged-out").touch()
    done = project.run("--gate", "true")
    assert done.code == 3
    assert "Log in with `toy login`." in done.stdout


def test_it_runs_a_flow_with_a_skill_from_its_own_folder(project):
    project.write("skill-loop.yml", FLOW)
    project.write(".claude/skills/build/SKILL.md", "Build it as claude would.")
    project.write(".toy/skills/build/SKILL.md", "Build it with toys.")
    assert project.treadle("flow", "--foreground", "--json").code == 0
    assert "Build it with toys." in (project.stage / "toy.prompt").read_text()


def test_the_schema_accepts_it_as_a_runtime(project):
    validator = jsonschema.Draft7Validator(json.loads(project.treadle("flow", "--schema").stdout))
    assert validator.is_valid(yaml.safe_load(FLOW))
    assert not validator.is_valid(yaml.safe_load(FLOW.replace("toy", "toil")))


def test_doctor_lists_it(project):
    project.backlog("Add a")
    lines = project.treadle("doctor").stdout.splitlines()
    assert len([line for line in lines if "toy 1.2.3" in line]) == 1


def test_the_dashboard_puts_its_log_into_words(project, dashboard):
    project.backlog("Add a")
    page = f"runs/{project.run('--agent', 'toy', '--gate', 'true').report['run_id']}"
    work = dashboard.get(f"{page}/task", task="1")["attempts"][0]["steps"][0]
    assert dashboard.get(f"{page}/log", task="1", step=work["number"])["lines"] == [
        {"kind": "action", "text": "write: the.txt"},
        {"kind": "output", "text": "5 bytes written"},
        {"kind": "message", "text": "The file is written."},
        {"kind": "result", "text": "status: completed: ok"},
    ]
