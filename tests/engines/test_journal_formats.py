"""What each release has stored must open, whole, and go on. A fixture is never changed.

To make the fixture of a new format: RECORD_JOURNAL=1 pytest tests/engines/test_journal_formats.py
"""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from treadle.core.events import FORMAT

JOURNALS = Path(__file__).parent / "journals"
PLACE = "@PLACE@"
FLOW = """default_entrypoint: ask
skills:
  ask: {next: [{id: wait, blocked: true, skill: finish}]}
  finish: {next: [{id: end, done: true}]}
"""
RUN = ("--no-commit", "--gate", "true", "--rubric", "default", "--attempts", "1")


def set_the_scene(project):
    """With fixed dates, the commit that the journal names is made again."""
    project.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2020-01-01T00:00:00Z")
    project.backlog("A", "B", "C", "D", **{"skill-loop.yml": FLOW})
    project.write(".git/treadle/id", "0" * 32)  # The journal knows the repository by this.
    project.agent("verdict pass", role="verifier")


def record(project, folder):
    """Store a killed run, a flow that waits for a person, and a job with a blocked item."""
    items = project.write(project.stage / "items", "a\nb\nc\n")
    runner = 'test "$AGENT_SPACE_TODO_TEXT" != b -o -e "$STAGE/fixed"'
    add = ("add", "j", "--dir", project.stage, "--runner", runner, "--attempts", "1")
    project.treadle("jobs", *add, "--items", items)
    project.treadle("jobs", "start", "j", "--foreground")
    project.agent("say 'THE QUESTION'")
    project.treadle("flow", "--foreground")
    project.agent("work")
    project.agent("say 'status: failed'", task="2")
    project.agent("kill -9 $PPID", task="3")
    project.run(*RUN)
    home = project.home / "state"
    folder.mkdir(parents=True)
    for path in home.glob("runs/*/*.input"):
        (folder / path.relative_to(home)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path.relative_to(home))
    with closing(sqlite3.connect(home / "journal.sqlite")) as db:
        for table in ("events", "memories", "jobs"):
            db.execute(f"UPDATE {table} SET body = CAST(body AS TEXT)")
        dump = "\n".join([*db.iterdump(), f"PRAGMA user_version = {FORMAT};\n"])
    (folder / "journal.sql").write_text(dump.replace(str(project.root.parent), PLACE))


def stored_format(home):
    with closing(sqlite3.connect(home / "journal.sqlite")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_the_present_format_has_a_fixture(project):
    if os.environ.get("RECORD_JOURNAL"):
        set_the_scene(project)
        record(project, JOURNALS / str(FORMAT))
    assert (JOURNALS / str(FORMAT) / "journal.sql").exists()


@pytest.mark.parametrize("folder", sorted(JOURNALS.glob("*")), ids=lambda folder: folder.name)
def test_a_stored_journal_opens_and_its_work_goes_on(project, folder):
    set_the_scene(project)
    home = shutil.copytree(folder, project.home / "state")
    with closing(sqlite3.connect(home / "journal.sqlite")) as db:
        dump = (folder / "journal.sql").read_text()
        db.executescript(dump.replace(PLACE, str(project.root.parent)))
        for table in ("events", "memories", "jobs"):
            db.execute(f"UPDATE {table} SET body = CAST(body AS BLOB)")
        db.commit()

    run, flow = project.treadle("runs", "ls", "--json").report
    assert (run["status"], flow["status"]) == ("crashed", "paused")
    assert stored_format(home) == int(folder.name)  # Reading alone changes nothing.
    done = project.run(*RUN)
    assert stored_format(home) == FORMAT
    assert (done.report["run_id"], project.calls()) == (run["run_id"], [("3", 1), ("4", 1)])
    assert list(done.outcomes.values()) == ["completed", "failed", "completed", "completed"]
    assert done.task("1")["verdict"] == {"passed": 1, "total": 1}

    assert project.treadle("runs", "resume", flow["run_id"], "-p", "Yes", "--foreground").code == 0
    assert "THE QUESTION\n\nHuman input:\nYes" in project.prompts("worker")[-1]

    items = project.treadle("jobs", "show", "j", "--json").report["items"]
    assert [item["status"] for item in items] == ["done", "blocked", "pending"]
    (project.stage / "fixed").touch()
    assert project.treadle("jobs", "start", "j", "--foreground").code == 0
