"""The routes that decide on tasks and start runs refuse what does not apply, and change nothing."""

from tests.support.project import wait_for


def test_a_decision_that_does_not_apply_is_refused_without_a_flag_or_a_command(ui, project):
    project.backlog("Add a", "Add b (depends on 1)", "Add c")
    project.agent("say 'status: blocked\\nquestion: Which?'", task="3")
    run = f"runs/{project.run().report['run_id']}"
    before = ui.get(run), project.git("rev-parse", "HEAD")
    for route, body in (
        ("answer", {"task": "1", "text": "Yes"}),
        ("answer", {"task": "3", "text": " "}),
        ("redo", {"task": "3", "text": "Again"}),
        ("skip", {"task": "1"}),
        ("undo", {"task": "3"}),
        ("guidance", {"text": ""}),
        ("guidance", {"task": "1", "text": "Too late"}),
        ("guidance/clear", {"task": "9"}),
        ("pause", {}),
    ):
        refusal = " ".join(ui.post(f"{run}/{route}", 422, **body).values())
        assert "--" not in refusal
        assert ": treadle" not in refusal
    assert ui.post(f"{run}/undo", 409, task="1", dependants=["3"])["dependants"] == ["2"]
    assert (ui.get(run), project.git("rev-parse", "HEAD")) == before
    ui.get(f"{run}/diff", 404, task="1", commit="HEAD")


def test_an_undo_during_a_task_waits_for_the_run(ui, project):
    project.backlog("Add a", "Add b")
    project.agent('touch "$STAGE/busy"; await go; work', task="2")
    run = f"runs/{project.run('--detach').report['run_id']}"
    wait_for((project.stage / "busy").exists)
    assert ui.post(f"{run}/undo", task="1")["reverted"] is False
    assert ui.get(f"{run}/task", task="1")["actions"] == []
    (project.stage / "go").touch()
    ui.until(run, "done")
    page = ui.get(f"{run}/task", task="1")
    revert = ui.get(f"{run}/diff", task="1", commit=page["report"]["reverted_by"])
    assert (page["actions"], "deleted file" in revert["patch"]) == (["retry"], True)


def test_a_question_leaves_an_old_run_once_it_is_answered_elsewhere(ui, project):
    project.backlog("Add a")
    project.agent("say 'status: blocked\\nquestion: Which?'")
    first = project.run().report["run_id"]
    project.run()
    assert [len(card["questions"]) for card in ui.get("board")["runs"]] == [1, 0]
    assert [asked["text"] for asked in ui.get(f"runs/{first}")["questions"]] == ["Which?"]
    project.treadle("answer", "1", "That one")
    assert ui.get(f"runs/{first}")["questions"] == []


def test_a_new_run_takes_paths_from_its_directory_and_refuses_bad_options(ui, project):
    toml = 'source = "TODO.md"\ncommit = true\nnotify = ["json://127.0.0.1/private"]\n'
    project.backlog("Add a", **{"treadle.toml": toml, "sub/PLAN.md": "- [ ] **#7** Add b\n"})
    assert ui.get("backlogs", directory="sub") == {
        "backlogs": ["../TODO.md", "PLAN.md"],
        "configured": {"commit": True, "source": "../TODO.md"},
    }
    project.commit({"treadle.toml": ""})
    for directory, options, cause in (
        ("nowhere", {}, "does not exist"),
        ("a\0b", {}, "does not exist"),
        ("sub", {"source": "PLAN.md"}, "needs a commit policy"),
        ("sub", {"source": "TODO.md", "commit": True}, "no such file"),
        ("sub", {"source": "PLAN.md", "commit": False, "workers": 2}, "only as a commit"),
        ("sub", {"budget": "much"}, "not a valid value"),
        ("sub", {"colour": 1}, "unknown option"),
    ):
        refusal = ui.post("runs", 422, directory=directory, options=options)
        assert cause in refusal["error"]
        assert "--" not in refusal["error"] + refusal["remedy"]
    assert ui.get("board")["runs"] == []
    started = ui.post("runs", directory="sub", options={"source": "PLAN.md", "commit": True})
    assert ui.until(f"runs/{started['run_id']}", "done")["source"] == "sub/PLAN.md"
