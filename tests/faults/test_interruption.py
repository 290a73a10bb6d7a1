"""Signals, crashes, a second run, and a journal in trouble."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import wait_for

STUCK = 'work; [ $CALL != 2 ] || {{ {0}; setsid sleep 600 & touch "$STAGE/busy"; sleep 600; }}'


def stuck_on_second_task(project, also="true"):
    project.backlog("Add a", "Add b", "Add c")
    project.agent(
        STUCK.format(also).replace(
            "setsid sleep 600", "python -c 'import os,time; os.setsid(); time.sleep(600)'"
        )
    )
    return project.start_run(until="busy")


def kill(project, running, *, warden_too=False):
    for process in project.processes() if warden_too else ():
        if "treadle.engines.local.watchdog" in process.cmdline():
            process.kill()
    running.kill()
    project.finish(running)
    if not warden_too:
        wait_for(lambda: not project.processes())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_children_refunds_the_attempt_and_can_be_resumed(project, number):
    running = stuck_on_second_task(project)
    os.killpg(running.pid, number)
    stopped = project.finish(running)
    assert (stopped.code, stopped.report["status"]) == (128 + number, "stopped")
    assert (project.processes(), project.status(), stopped.task("2")["attempts"]) == ([], "", 0)
    done = project.run("--attempts", "1")
    assert (done.code, done.report["run_id"]) == (0, stopped.report["run_id"])
    assert (project.read("2.txt"), len(project.subjects())) == ("2\n2\n", 3)


def test_a_signal_during_the_gates_keeps_the_agents_work(project):
    project.backlog("Add a")
    gate = '[ ! -e 1.txt ] || [ -e "$STAGE/busy" ] || { touch litter "$STAGE/busy"; sleep 600; }'
    running = project.start_run("--gate", gate, until="busy")
    running.terminate()
    assert project.finish(running).code == 143
    assert (project.run("--gate", gate).code, project.calls()) == (0, [("1", 1)])
    assert (project.files_in(), project.status()) == (["1.txt"], "")


def test_a_run_goes_on_when_its_output_is_closed(project):
    project.backlog("Add a", "Add b")
    running = project.start("run", "TODO.md", "--commit")
    running.stdout.close()
    running.stderr.close()
    assert (running.wait(), len(project.subjects())) == (0, 2)


@pytest.mark.parametrize("warden_too", [False, True])
@pytest.mark.parametrize(
    "also",
    ["true", "git add -A; git commit -qm mine", r"sed 's/\[ \]/[x]/' TODO.md > t; mv t TODO.md"],
)
def test_after_kill_9_the_old_agent_is_ended_and_the_attempt_is_not_charged(
    project, also, warden_too
):
    kill(project, stuck_on_second_task(project, also), warden_too=warden_too)
    assert bool(project.processes()) == warden_too
    assert project.treadle("status", "--json").report["status"] == "crashed"
    done = project.run("--attempts", "1")
    assert (done.code, project.processes(), project.status()) == (0, [], "")
    assert project.subjects() == ["Add a", "Add b", "Add c"]
    # The killed call's work comes back only if it is on record, and is no more than edits.
    comes_back = not warden_too and "commit" not in also
    assert project.read("2.txt") == ("2\n2\n" if comes_back else "2\n")


def test_what_the_user_commits_stages_and_edits_after_a_crash_is_kept(project):
    kill(project, stuck_on_second_task(project))
    project.commit({"mine.txt": "mine\n"}, "Mine")
    project.write("staged.txt", "staged\n")
    project.git("add", "staged.txt")
    project.write("1.txt", "edited\n")
    project.write("TODO.md", project.read("TODO.md").replace("[ ] **#3", "[x] **#3"))
    done = project.run()
    assert (done.code, project.subjects(), project.files_in()) == (
        0,
        ["Add a", "Mine", "Add b"],
        ["2.txt"],
    )
    assert project.status().splitlines() == [" M 1.txt", " M TODO.md", "A  staged.txt"]
    assert (project.read("2.txt"), "refs/treadle/" in done.gaps) == ("2\n2\n", False)


def test_without_the_watchdogs_note_doubtful_edits_are_shelved_and_named(project):
    kill(project, stuck_on_second_task(project), warden_too=True)
    project.commit({"mine.txt": "mine\n"}, "Mine")
    project.write("notes.txt", "notes\n")
    done = project.run()
    assert (done.code, project.subjects()) == (0, ["Add a", "Mine", "Add b", "Add c"])
    (shelf,) = project.git("for-each-ref", "--format=%(refname)", "refs/treadle").split()
    assert (shelf in done.gaps, project.git("show", f"{shelf}:notes.txt")) == (True, "notes")


def test_another_backlog_does_not_take_a_crashed_runs_work_for_the_users(project):
    kill(project, stuck_on_second_task(project))
    project.commit({"OTHER.md": "- [ ] **#9** Add z\n"})
    done = project.run(source="OTHER.md")
    assert (done.code, project.status(), "refs/treadle/" in done.gaps) == (0, "", True)
    assert (project.run().code, project.read("2.txt")) == (0, "2\n2\n")


def test_a_second_run_in_the_same_tree_is_refused_naming_the_first(project):
    running = stuck_on_second_task(project)
    first = project.treadle("status", "--json").report["run_id"]
    second = project.run(env={"TREADLE_HOME": str(project.home / "other")})
    assert (second.code, first in second.stderr, str(running.pid) in second.stderr) == (
        2,
        True,
        True,
    )
    running.terminate()
    assert project.finish(running).code == 143


@pytest.mark.parametrize("fault", ["damaged", "newer"])
def test_a_damaged_or_newer_journal_stops_the_run_and_is_not_overwritten(project, fault):
    project.backlog("Add a", "Add b")
    project.run("--max-tasks", "1")
    journal = project.home / "state/journal.sqlite"
    with closing(sqlite3.connect(journal)) as db:
        db.execute("PRAGMA user_version = 99")
    if fault == "damaged":
        journal.write_bytes(b"not a database, " * 500)
    before = journal.read_bytes()
    done = project.run()
    assert (done.code, fault in done.stderr, journal.read_bytes()) == (2, True, before)
    assert len(project.calls()) == 1


def test_a_full_disk_stops_the_run_with_the_cause_and_it_resumes(project):
    project.backlog(*(f"Task {n}" for n in range(6)))
    users_work = project.dirty()
    before = users_work()
    # A limit on file size makes writes fail as a full disk does, and needs no privilege.
    limited = ("sh", "-c", 'ulimit -f 900; exec treadle "$@"', "sh")
    stopped = project.run(launcher=limited)
    assert (stopped.code, "free space" in stopped.stderr) == (3, True)
    assert 0 < len(project.calls()) < 6
    assert (project.run().code, len(project.subjects()), users_work()) == (0, 6, before)


@pytest.mark.parametrize("refs_deleted", [False, True])
def test_a_crashed_run_resumes_after_git_gc(project, refs_deleted):
    project.backlog("Add a")
    project.write("mine.txt", "private\n")
    project.agent("kill -9 $PPID")
    project.run()
    wait_for(lambda: not project.processes())
    held = project.git("for-each-ref", "--format=%(refname)", "refs/treadle-snapshots").split()
    for ref in held if refs_deleted else ():
        project.git("update-ref", "-d", ref)
    project.git("gc", "-q", "--prune=now")
    project.agent("work")
    done = project.run()
    assert (done.code, "git has deleted" in done.gaps, project.status()) == (
        0,
        refs_deleted,
        "?? mine.txt",
    )
