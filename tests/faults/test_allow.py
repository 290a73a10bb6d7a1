"""A task's `allow` field lifts protection for its own paths and task, and no agent adds one."""

import pytest

ONCE = ("--attempts", "1")
WORKERS = pytest.mark.parametrize("workers", ["1", "2"])
# Each of these is the backlog as the agent of task 1 leaves it.
EDITS = {
    "own": "- [ ] **#1** Add a\n  - allow: treadle.toml\n- [ ] **#2** Add b (depends on 1)\n",
    "later": "- [ ] **#1** Add a\n- [ ] **#2** Add b (depends on 1)\n  - allow: treadle.toml\n",
    "new": "- [ ] **#1** Add a\n- [ ] **#2** Add b (depends on 1)\n- [ ] C (allow: treadle.toml)\n",
}


def edit_backlog(project, edit, then="true"):
    project.write(project.stage / "edited", EDITS[edit])
    project.agent(f'work; cp "$STAGE/edited" TODO.md; {then}', task="1")
    project.agent("work; echo '# mine' > treadle.toml")


@WORKERS
def test_it_lifts_protection_only_for_its_paths_and_its_task(project, workers):
    allow = "(allow: treadle.toml, keep/a)"
    project.backlog(f"Add a {allow}", "Add b (depends on 1)", f"Add c {allow} (depends on 1)")
    project.agent("mkdir keep; touch keep/a treadle.toml", task="1")
    project.agent("echo '# mine' > treadle.toml", task="2")
    project.agent("echo x | tee keep/a keep/b", task="3")
    done = project.run("--protect", "keep/", "--workers", workers, *ONCE)
    assert done.outcomes == {"1": "completed", "2": "failed", "3": "failed"}
    assert project.files_in() == ["keep/a", "treadle.toml"]
    assert "protected path treadle.toml," in done.task("2")["reason"]
    assert "protected path keep/b," in done.task("3")["reason"]
    told = [
        "may change the paths that match: treadle.toml, keep/a" in text
        for text in project.prompts("worker")
    ]
    assert (told[0], sum(told)) == (True, 2)


def test_it_covers_single_files_in_an_ignored_folder(project):
    allow = "(allow: local/a, local/new)"
    project.backlog(f"Add a {allow}", "Add b", f"Add c {allow}", **{".gitignore": "local/\n"})
    for name in ("local/a", "local/b"):
        project.write(name, "old\n")
    project.agent("work; echo one | tee local/a local/new", task="1")
    project.agent("work; echo two > local/a", task="2")
    project.agent("work; echo three > local/b", task="3")
    done = project.run("--protect", "local/", *ONCE)
    assert done.outcomes == {"1": "completed", "2": "failed", "3": "failed"}
    assert [project.read(f"local/{name}") for name in ("a", "new", "b")] == [
        "one\n",
        "one\n",
        "old\n",
    ]


@WORKERS
def test_a_tracked_hook_that_is_in_use_may_be_changed(project, workers):
    project.write(".githooks/pre-commit", "#!/bin/sh\n", mode=0o755)
    project.git("add", ".")
    project.backlog("Add a (allow: .githooks/)", "Add b (depends on 1)")
    project.git("commit", "-qm", "Add the hook")
    project.git("config", "core.hooksPath", ".githooks")
    project.agent("echo true >> .githooks/pre-commit", task="1")
    done = project.run("--workers", workers, *ONCE)
    assert (done.code, project.status()) == (0, "")
    assert project.read(".githooks/pre-commit") == "#!/bin/sh\ntrue\n"


def test_gits_own_folder_stays_protected(project):
    project.backlog("Add a (allow: `*`, `.git/hooks/pre-commit`)")
    hook = project.hook("pre-commit", "true")
    project.agent("work; rm .git/hooks/pre-commit")
    assert (project.run(*ONCE).outcomes, hook.exists()) == ({"1": "failed"}, True)


def test_a_malformed_glob_is_named_before_any_agent_runs(project):
    project.backlog("Add a (allow: `keep\\`)")
    done = project.run()
    assert (done.code, project.calls()) == (3, [])
    assert "TODO.md:1: allow: " in done.stdout


@WORKERS
@pytest.mark.parametrize("edit", EDITS)
def test_an_agent_cannot_add_one(project, edit, workers):
    project.backlog("Add a", "Add b (depends on 1)")
    edit_backlog(project, edit)
    done = project.run("--workers", workers, *ONCE)
    assert done.outcomes == {"1": "completed", "2": "failed"}
    assert "the `allow` field of task" in done.gaps
    assert ("allow" in project.read("TODO.md"), project.exists("treadle.toml")) == (False, False)


def test_one_that_an_agent_added_before_a_crash_does_not_count(project):
    project.backlog("Add a", "Add b (depends on 1)")
    edit_backlog(project, "own", then='touch "$STAGE/edited.done"; await never')
    process = project.start_run(*ONCE, until="edited.done")
    process.kill()
    process.communicate()
    project.agent("work; echo '# mine' > treadle.toml", task="1")
    assert project.run(*ONCE).outcomes["1"] == "failed"
    assert ("allow" in project.read("TODO.md"), project.exists("treadle.toml")) == (False, False)


def test_the_run_pauses_if_git_cannot_put_the_backlog_back(project):
    project.commit({".gitignore": "TODO.md\n"})
    project.write("TODO.md", "- [ ] **#1** Add a\n- [ ] **#2** Add b (depends on 1)\n")
    edit_backlog(project, "later")
    done = project.run(*ONCE)
    assert (done.code, project.calls()) == (3, [("1", 1)])
    assert "Undo that edit unless it was yours" in done.stdout
