"""Exactly once, wherever Treadle is killed."""

import random
import time
from collections import Counter

import pytest

from tests.support import crashing
from tests.support.project import Project, wait_for
from tests.support.sampling import THOROUGH

SHARDS = 12
LINES = "".join(f"line {n}\n" for n in range(20))
ARGS = ("--mark", "--gate", "test ! -e bad")


def prepare(folder):
    """Three tasks on a dirty tree: one edits a file of the user's, and one fails its gate once."""
    project = Project(folder)
    project.backlog("Add a", "Edit f (depends on 1)", "Add c", f=LINES)
    project.dirty()
    project.write("f", "mine\n" + LINES)
    project.git("add", "f")
    project.agent("echo task >> f", task="2")
    project.agent("work; if [ -e bad ]; then rm bad; else touch bad; fi", task="3")
    return project


def end_state(project, done):
    wait_for(lambda: not project.processes(), 10)
    files = [path for path in project.root.iterdir() if path.is_file()]
    return {
        "code": done.code,
        "tasks": [(t["id"], t["outcome"], t["attempts"]) for t in done.report["tasks"]],
        "commits": project.git("log", "--format=%s %T"),
        "index": project.git("ls-files", "--stage"),
        "files": {path.name: path.read_bytes() for path in files},
        "locks": list((project.root / ".git").rglob("*.lock")),
    }


def crash(project, at, watchdog=False):
    env = {"CRASH_AT": str(at), "CRASH_COUNT": str(project.stage / "points")}
    env |= {"CRASH_WATCHDOG": "1"} if watchdog else {}
    return project.run(*ARGS, env=env, script=crashing.__file__)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = prepare(tmp_path_factory.mktemp("undisturbed"))
    done = crash(project, 0)
    timed, began = prepare(tmp_path_factory.mktemp("timed")), time.monotonic()
    timed.finish(timed.start(*timed.run_args(*ARGS)))
    seconds = time.monotonic() - began
    assert (done.code, len(project.subjects()), done.task("3")["attempts"]) == (0, 3, 2)
    return end_state(project, done), (project.stage / "points").read_text().split(), seconds


@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_crash_at_any_journal_write_or_git_call_resumes_to_the_same_end(
    tmp_path, undisturbed, shard
):
    expected, points, _ = undisturbed
    print(Counter(points))
    # Each write and each call has two points, and CI has time for one of them.
    chosen = [n for n, kind in enumerate(points, 1) if THOROUGH or kind in ("journal", "git")]
    if not THOROUGH:  # These calls change nothing that the user sees, so a sample of them will do.
        chosen += [n for n, kind in enumerate(points, 1) if kind == "git-aside"][::6]
    kills = 0
    for at in chosen[shard::SHARDS]:
        project = prepare(tmp_path / str(at))
        killed = crash(project, at, watchdog=at % 3 == 0)
        # Whether git sees a file as racily changed can save a call or two, and so a point.
        reached = at if killed.code == -9 else len((project.stage / "points").read_text().split())
        assert killed.code == -9 or len(points) - 8 <= reached < at, f"no kill at point {at}"
        kills += killed.code == -9
        assert end_state(project, project.run(*ARGS)) == expected, f"crash point {at}"
    assert kills >= len(chosen[shard::SHARDS]) - 1 > 0


@pytest.mark.parametrize("seed", range(4))
def test_a_storm_of_kill_9_ends_the_same(tmp_path, undisturbed, seed):
    expected, _, seconds = undisturbed
    dice = random.Random(seed)
    project = prepare(tmp_path)
    # A killed call's work comes back, so these agents look at what is already done.
    project.agent("echo 1 > 1.txt", task="1")
    project.agent("grep -q task f || echo task >> f", task="2")
    second_attempt = "printf '3\\n3\\n' > 3.txt; rm -f bad"
    project.agent(
        f"if [ $TREADLE_ATTEMPT = 1 ]; then touch bad; else {second_attempt}; fi", task="3"
    )
    kills = 0
    while kills < 12:
        # The clock starts with the run, so that a kill is not spent on Python's start-up.
        running = project.start(*project.run_args(*ARGS))
        wait_for(lambda p=running: str(p.pid) in holders(project) or p.poll() is not None)
        time.sleep(seconds * dice.uniform(0, 0.3) if kills else 0.02)
        running.kill()
        code = project.finish(running).code
        assert code in (0, -9)
        if code == 0:
            break
        kills += 1
    assert kills > 0
    assert end_state(project, project.run(*ARGS)) == expected


def holders(project):
    """The pids of the processes that have opened a run."""
    return [run_lock.read_text() for run_lock in project.home.glob("state/runs/*/pulse")]
