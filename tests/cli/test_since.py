"""`status --since` reports on a night and its corrections, from whichever records are left."""

import shutil

import pytest

ASKS_ONCE = (
    r"""if grep -q 8080 "$PROMPT"; then work; """
    r"""else say 'status: blocked\nsummary: Stuck.\nquestion: Which port?'; fi"""
)


def since(project, ref="evening", **how):
    return project.treadle("status", "--since", ref, "--json", **how)


def column(done, key):
    return {task["id"]: task[key] for task in done.report["tasks"]}


def test_a_night_and_its_corrections_are_known_after_a_rebase_a_prune_and_a_clone(project):
    project.backlog("Before", "Redone", "Asks", "Undone", "Reverted", "Fails")
    project.run("--only", "1")
    project.git("tag", "evening")
    project.git("switch", "-qc", "night")
    project.agent(ASKS_ONCE, task="3")
    project.agent("exit 1", task="6")
    night = project.run("--attempts", "1")
    project.treadle("redo", "2", "Use tabs.")
    project.treadle("answer", "3", "8080")
    project.treadle("undo", "4")
    project.git("revert", "--no-edit", night.task("5")["commit"])
    morning = project.run()
    runs = [night.report["run_id"], morning.report["run_id"]]
    outcomes = {"2": "completed", "3": "completed", "4": "skipped", "5": "skipped", "6": "failed"}

    def check(expected, **how):
        done = since(project, **how)
        assert done.outcomes == expected
        corrected = project.git("log", "--reverse", "--format=%H", "--", "2.txt").split()
        assert done.task("2")["commits"] == corrected and len(corrected) == 2
        assert (done.task("2")["commit"], done.task("2")["runs"]) == (corrected[1], runs)
        for name in "45":
            revert = project.git("log", "-1", "--format=%H", "--", f"{name}.txt")
            assert done.task(name)["reverted_by"] == revert
        return done

    done = check(outcomes)
    assert set(night.report) <= set(done.report) and set(night.task("2")) <= set(done.task("2"))
    assert column(done, "attempts") == {"2": 2, "3": 2, "4": 1, "5": 1, "6": 1}
    assert (done.task("3")["cost_usd"], done.report["cost_usd"]) == (0.02, 0.06)
    assert (done.report["status"], done.report["reason"]) == ("incomplete", "1 task failed")
    for style in ((), ("--markdown",)):
        text = project.treadle("status", "--since", "evening", *style).stdout
        commits = [*done.task("2")["commits"], done.task("5")["reverted_by"]]
        for words in ("evening", "Use tabs.", "8080", *(commit[:7] for commit in commits)):
            assert words in text

    project.git("switch", "-q", "main")
    project.commit({"other.txt": "x"}, "Other")
    project.git("rebase", "-q", "main", "night")
    assert column(check(outcomes), "cost_usd") == column(done, "cost_usd")
    assert column(since(project, "main"), "attempts") == column(done, "attempts")

    project.treadle("runs", "prune")
    pruned = check(outcomes)
    assert pruned.task("3")["feedback"][0]["text"] == "8080"
    assert (pruned.task("3")["cost_usd"], pruned.task("3")["cost_incomplete"]) == (0.01, True)
    assert "may be too low" in pruned.gaps

    project.git("clone", "-q", ".", str(project.stage / "clone"))
    del outcomes["6"]
    cloned = check(outcomes, cwd=project.stage / "clone")
    assert (cloned.task("2")["title"], cloned.task("2")["summary"]) == ("Redone", "Did it.")
    assert (cloned.report["cost_usd"], cloned.report["cost_incomplete"]) == (None, True)


def test_only_the_work_after_the_commit_is_counted_even_within_one_run(project):
    project.backlog("One", "Two", "Three")
    project.agent(ASKS_ONCE, task="1")
    project.run("--max-tasks", "2")
    project.git("tag", "evening")
    project.treadle("answer", "1", "8080")
    project.treadle("redo", "2", "Again.")
    project.run()
    done = since(project)
    assert len(done.report["runs"]) == 1
    assert column(done, "attempts") == {"1": 1, "2": 1, "3": 1}
    assert column(done, "cost_usd") == {"1": 0.01, "2": 0.01, "3": 0.01}
    assert since(project, "HEAD").report["tasks"] == []


def test_backlogs_and_single_tasks_keep_apart_and_commands_name_their_source(project):
    project.backlog("First", **{"my plan.md": "- [ ] **#1** Second\n"})
    project.git("tag", "evening")
    project.agent("exit 1")
    project.run("--attempts", "1", source="my plan.md")
    project.agent("work")
    project.run()
    project.agent("verdict pass", role="verifier")
    project.treadle("task", "Third", "--rubric", "default", "--commit")
    expected = [("my plan.md", "failed"), ("TODO.md", "completed"), ("task", "completed")]
    for _ in ("with the runs", "without them"):
        tasks = since(project).report["tasks"]
        assert [(task["source"], task["outcome"]) for task in tasks] == expected
        text = project.treadle("status", "--since", "evening").stdout
        assert "treadle retry --source 'my plan.md' 1" in text
        project.treadle("runs", "prune")


def test_an_old_failure_is_shown_until_its_task_is_closed(project):
    project.backlog("Ticked", "Open", "Removed")
    project.agent("exit 1")
    project.run("--attempts", "1")
    project.commit({"TODO.md": "- [x] **#1** Ticked\n- [ ] **#2** Open\n"})
    done = since(project, "HEAD")
    assert done.outcomes == {"2": "failed"}
    assert (done.task("2")["earlier"], done.task("2")["attempts"]) == (True, 0)


def test_work_on_another_branch_is_not_reported_as_done(project):
    project.backlog("Asks")
    project.git("tag", "evening")
    project.git("switch", "-qc", "night")
    project.agent(ASKS_ONCE)
    project.run()
    project.treadle("answer", "1", "8080")
    project.run()
    project.git("switch", "-q", "main")
    done = since(project)
    assert done.outcomes == {} and "This branch lacks the work of task 1" in done.gaps


def test_a_live_run_is_shown_as_running(project):
    project.backlog("One", "Two")
    project.git("tag", "evening")
    project.agent('touch "$STAGE/slow"; await go; work', task="2")
    run = project.start_run(until="slow")
    done = since(project)
    (project.stage / "go").touch()
    project.finish(run)
    assert (done.report["status"], done.outcomes) == ("running", {"1": "completed", "2": "running"})


@pytest.mark.parametrize(
    "ref", ["nope", "", "--all", "HEAD:TODO.md", "HEAD..HEAD", "^HEAD", "a\nb"]
)
def test_what_is_no_commit_is_refused(project, ref):
    project.backlog("One")
    done = project.treadle("status", f"--since={ref}")
    assert done.code == 2 and "names no commit" in done.stderr


def test_a_run_or_a_missing_repository_is_refused(project):
    done = project.treadle("status", "2026", "--since", "HEAD")
    assert done.code == 2 and "either RUN or --since" in done.stderr
    shutil.rmtree(project.root / ".git")
    done = project.treadle("status", "--since", "HEAD")
    assert done.code == 2 and "needs a git repository" in done.stderr


def test_a_reverted_correction_and_a_task_that_was_undone_and_done_again(project):
    project.backlog("Corrected", "Done twice")
    first = project.run("--workers", "2")
    project.treadle("redo", "1", "Again.")
    correction = project.run().task("1")["commit"]
    project.git("tag", "evening")
    project.git("revert", "--no-edit", correction)
    project.treadle("undo", "2")
    project.treadle("retry", "2")
    project.run()
    done = since(project)
    assert done.outcomes == {"1": "completed", "2": "completed"}
    assert column(done, "reverted_commits") == {"1": [correction], "2": [first.task("2")["commit"]]}
    assert column(done, "attempts") == {"1": 0, "2": 1}
    items = project.treadle("review", "--json").report["items"]
    assert [item["task"]["commit"] for item in items] == [
        first.task("1")["commit"],
        project.git("rev-parse", "HEAD"),
    ]


def test_a_skip_after_a_crash_counts_and_the_lost_call_is_noted(project):
    project.backlog("One")
    project.agent('touch "$STAGE/slow"; await never')
    run = project.start_run(until="slow")
    run.kill()
    run.communicate()
    done = since(project, "HEAD")
    assert (done.report["status"], done.outcomes) == ("crashed", {"1": "pending"})
    assert done.report["cost_incomplete"]
    project.treadle("skip", "1")
    assert since(project, "HEAD").outcomes == {"1": "skipped"}


@pytest.mark.parametrize("how", ["squashed", "without trailers", "uncommitted"])
def test_work_without_an_ordinary_commit_is_reported(project, how):
    project.backlog("One", "Two")
    project.git("tag", "evening")
    project.git("switch", "-qc", "night")
    if how == "without trailers":
        project.hook("commit-msg", 'sed -i /^Treadle-/d "$1"')
    project.run("--no-commit" if how == "uncommitted" else "--commit")
    if how == "squashed":
        project.git("switch", "-q", "main")
        project.git("merge", "--squash", "night")
        project.git("commit", "--no-edit")
    done = since(project)
    assert done.outcomes == {"1": "completed", "2": "completed"}
    assert (done.report["cost_usd"], done.report["cost_incomplete"]) == (0.02, False)
