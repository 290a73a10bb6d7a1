"""Other git commands at work in the same repository, and operations that were left unfinished."""

import os
import subprocess

import pytest

from tests.support.programs import TOOLS, missing

OLD_LOCK = "touch -t 202001010000 .git/index.lock"
BRIEF_LOCK = 'touch .git/index.lock "$STAGE/locked"'


def test_a_lock_that_an_editor_holds_for_a_moment_is_waited_for(project):
    project.backlog("Add a")
    users_work = project.dirty()
    before = users_work()
    project.hook("post-commit", BRIEF_LOCK)
    running = project.start_run(until="locked")
    with pytest.raises(subprocess.TimeoutExpired):
        running.wait(1)
    (project.root / ".git/index.lock").unlink()
    done = project.finish(running)
    assert (done.code, project.subjects(), users_work()) == (0, ["Add a"], before)


def test_a_run_goes_on_while_an_editor_runs_git_status_in_a_loop(project):
    project.backlog(*(f"Task {n}" for n in range(8)))
    users_work = project.dirty()
    before = users_work()
    loop = 'until [ -e "$STAGE/over" ]; do touch TODO.md; git status >/dev/null; done'
    with subprocess.Popen(["sh", "-c", loop], cwd=project.root, env=project.env):
        try:
            done = project.run()
        finally:
            (project.stage / "over").touch()
    assert (done.code, len(project.subjects()), users_work()) == (0, 8, before)


@pytest.mark.parametrize("left_by", ["agent", "hook"])
def test_a_stale_lock_never_leaves_the_index_showing_the_task_in_reverse(project, left_by):
    project.backlog("Add a")
    if left_by == "agent":
        project.agent(f"work; {OLD_LOCK}")
    else:
        project.hook("post-commit", OLD_LOCK)
    paused = project.run("--attempts", "1")
    assert (paused.code, "index.lock" in paused.report["reason"]) == (3, True)
    assert (project.subjects(), project.status()) == ([], "?? 1.txt")
    refused = project.run("--attempts", "1")
    assert (refused.code, "index.lock" in refused.stderr) == (2, True)
    (project.root / ".git/index.lock").unlink()
    project.hook("post-commit", "true")
    assert (project.run("--attempts", "1").code, project.calls()) == (0, [("1", 1)])
    assert (project.subjects(), project.status()) == (["Add a"], "")


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
@pytest.mark.parametrize("how", [(), ("--isolate",)], ids=["in place", "isolated"])
def test_a_file_that_the_task_edits_keeps_its_index_flag(project, flag, how):
    project.backlog("Edit", f="one\n")
    project.git("update-index", flag, "f")
    before = project.git("ls-files", "-v")
    project.agent("echo two >> f")
    assert project.run(*how).code == 0
    assert (project.git("show", "HEAD:f"), project.read("f")) == ("one\ntwo", "one\ntwo\n")
    assert (project.git("ls-files", "-v"), project.status()) == (before, "")


@pytest.fixture
def reftable(project):
    """The project, with a git that is new enough to keep its refs in the reftable format."""
    new_git = TOOLS / "git/bin/git"
    if new_git.exists():
        (project.bin / "git").unlink()
        os.symlink(new_git, project.bin / "git")
    migrate = ["git", "refs", "migrate", "--ref-format=reftable"]
    if subprocess.run(migrate, cwd=project.root, env=project.env, capture_output=True).returncode:
        missing("git 2.46 or later is not installed")
    return project


@pytest.mark.parametrize("verb", ["cherry-pick", "revert"])
def test_an_unfinished_operation_is_refused_in_a_reftable_repository(reftable, verb):
    reftable.backlog("Add a")
    reftable.git("update-ref", f"{verb.upper().replace('-', '_')}_HEAD", "HEAD")
    done = reftable.run()
    assert (done.code, f"git {verb} --abort" in done.stderr, reftable.calls()) == (2, True, [])


@pytest.mark.parametrize("how", [(), ("--isolate",)], ids=["in place", "isolated"])
def test_a_reftable_repository_works(reftable, how):
    reftable.backlog("Add a", "Add b")
    users_work = reftable.dirty()
    before = users_work()
    assert (reftable.run(*how).code, reftable.subjects()) == (0, ["Add a", "Add b"])
    assert users_work() == before


def test_a_cherry_pick_that_has_commits_left_to_apply_is_refused(project):
    project.backlog("Add a")
    head = project.git("rev-parse", "HEAD")
    project.write(".git/sequencer/todo", f"pick {head} Start\n")
    done = project.run()
    assert (done.code, "git cherry-pick --abort" in done.stderr) == (2, True)
