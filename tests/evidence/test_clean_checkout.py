"""The commit is what is checked, and not the tree in which it was made."""

from tests.evidence.shop import CODE, GATE, write

USES_RATE = "import rates\n" + CODE


def test_a_commit_that_needs_the_users_untracked_file_is_not_done(project, shop):
    shop.start()
    project.write("rates.py", "RATE = 19\n")
    project.agent(write("shop.py", USES_RATE))
    project.agent("verdict pass", role="verifier")
    task = shop.run().task("1")
    assert (task["outcome"], project.subjects(), project.status()) == ("failed", [], "?? rates.py")
    assert "on a clean checkout" in task["reason"]
    assert "rates.py" in task["reason"]


def test_unrelated_uncommitted_work_costs_one_more_run_and_stays(project, shop):
    shop.start()
    users_work = project.dirty()
    before = users_work()
    task = shop.run().task("1")
    assert (task["outcome"], task["gaps"], users_work()) == ("completed", [], before)
    assert ("clean-checkout" in task["checks"], shop.gate_runs()) == (True, 3)


def test_an_untracked_backlog_and_settings_cost_no_run(project, shop):
    shop.start()
    project.write("treadle.toml", "attempts = 1\n")
    project.write("LATER.md", "- [ ] **#1** Add a\n")
    assert (shop.run(source="LATER.md").code, shop.gate_runs()) == (0, 2)


def test_a_branch_that_already_needs_the_users_work_is_reported_and_not_blamed(project, shop):
    shop.start(**{"shop.py": USES_RATE})
    project.write("rates.py", "RATE = 19\n")
    done = shop.run()
    assert done.code == 0
    assert "could not be checked on its own" in done.gaps
    assert "rates.py" in done.gaps


def test_an_ignored_file_that_the_user_had_before_is_in_the_clean_checkout(project, shop):
    shop.start(**{"shop.py": "open('data/key.txt')\n" + CODE})
    project.write("data/key.txt", "key\n")
    project.write("notes.txt", "mine\n")
    task = shop.run().task("1")
    assert (task["outcome"], task["gaps"]) == ("completed", [])
    assert "clean-checkout" in task["checks"]


def test_an_edit_of_installed_dependencies_is_a_finding_unless_a_manifest_changes(project):
    manifest = '{"dependencies": {"lib": "1"}}\n'
    project.backlog("Patch", "Add", **{"package.json": manifest, ".gitignore": "node_modules/\n"})
    project.write("node_modules/lib/index.js", "module.exports = 1;\n")
    project.agent("work; echo 'module.exports = 2;' > node_modules/lib/index.js", task="1")
    project.agent(
        write("package.json", manifest.replace('"1"', '"1", "more": "1"'))
        + write("node_modules/more/package.json", '{"name": "more", "version": "1.0.0"}'),
        task="2",
    )
    done = project.run("--gate", "true", "--no-verifier", "--attempts", "1")
    assert done.outcomes == {"1": "failed", "2": "completed"}
    assert "node_modules/lib/index.js" in done.task("1")["findings"][0]


def test_the_final_gate_does_not_see_an_ignored_module_that_a_task_made(project, shop):
    shop.start(**{".gitignore": "rates.py\n"})
    project.agent(write("rates.py", "RATE = 19") + write("shop.py", USES_RATE))
    done = project.run("--final-gate", GATE)
    assert (done.code, done.outcomes) == (1, {"1": "completed"})


def test_later_tasks_fail_for_a_failed_tasks_ignored_file_only_if_they_need_it(project, shop):
    shop.start("Make the rates", "Use the rates", "Add a", **{".gitignore": "rates.py\n"})
    project.agent(write("rates.py", "RATE = 19") + write("shop.py", USES_RATE), task="1")
    project.agent(write("shop.py", USES_RATE), task="2")
    done = shop.run()
    assert done.outcomes == {"1": "failed", "2": "failed", "3": "completed"}
    assert "rates.py" in done.task("2")["reason"]
    project.agent(write("shop.py", USES_RATE), task="1")
    assert project.treadle("retry", "1").code == 0
    assert "on a clean checkout" in shop.run().task("1")["reason"]


def test_a_failed_tasks_ignored_file_is_remembered_although_a_gate_writes_to_it(project):
    project.backlog("Add a", **{".gitignore": "data/\n"})
    project.agent("work; [ -e data/db ] || { mkdir data; echo table > data/db; }")
    gate = "[ ! -e data/db ] || echo row >> data/db; [ ! -e 1.txt ] || grep table data/db"
    for _ in range(2):
        assert project.run("--gate", gate, "--attempts", "1").code == 1
        project.treadle("retry", "1")
