"""`treadle check` makes the same checks of anyone's commits."""

import pytest

from tests.evidence.shop import CODE, GATE, PRICE, TESTS


def check(project, *args):
    return project.treadle("check", "--json", "--gate", GATE, *args)


@pytest.fixture
def history(project, shop):
    shop.start()
    project.git("branch", "start")
    project.commit({"README.md": "Hello\n"}, "Add a README")
    six = {"shop.py": CODE.replace("5", "6"), "tests/test_shop.py": TESTS.replace("5", "6")}
    project.commit(six, "Raise the price to 6")


def test_each_commit_is_reported_oldest_first_and_nothing_changes(project, shop, history):
    project.write("shop.py", "broken (")

    def everything():
        paths = (path for path in project.root.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in paths}

    before = everything()
    done = check(project, "start..HEAD")
    clean, changed = done.report["commits"]
    assert [clean["commit"], changed["commit"]] == project.git("rev-parse", "HEAD~", "HEAD").split()
    assert (done.code, clean["ok"], clean["findings"], changed["ok"]) == (1, True, [], False)
    assert clean["gates"] == [{"command": GATE, "exit_code": 0}]
    assert clean["tests"] == {"passed": 2, "failed": [], "skipped": [], "flaky": []}
    assert PRICE in changed["findings"][0]
    assert (everything(), project.calls("verifier")) == (before, [])


def test_by_default_the_commits_that_upstream_lacks_are_checked(project, history):
    refused = project.treadle("check")
    assert (refused.code, "no upstream branch" in refused.stderr) == (2, True)
    project.git("branch", "--set-upstream-to=start")
    done = project.treadle("check", "--json")
    assert (done.code, [each["tests"] for each in done.report["commits"]]) == (0, [None, None])


@pytest.mark.parametrize(("ruling", "code"), [("pass", 0), ("fail", 1)])
def test_a_verifier_is_asked_on_request_and_may_clear_findings(project, history, ruling, code):
    project.agent(f"verdict {ruling}; touch litter", role="verifier")
    done = check(project, "HEAD", "--verifier", "claude")
    (commit,) = done.report["commits"]
    assert (done.code, len(commit["findings"]), project.status()) == (code, 1, "")
    prompt = project.prompts("verifier")[0]
    assert "Raise the price to 6" in prompt
    assert f"FAILED {PRICE}" in prompt


def test_a_red_commit_fails_unless_it_was_as_red_before_and_that_is_allowed(project, history):
    project.commit({"shop.py": CODE}, "Break it")
    project.commit({"README.md": "Again\n"}, "Leave it broken")
    broke, stayed = check(project, "HEAD~2..").report["commits"]
    assert (broke["ok"], broke["gaps"], stayed["ok"]) == (False, [], False)
    assert "red on the parent too" in stayed["gaps"][0]
    allowed = check(project, "HEAD~2..", "--allow-red").report["commits"]
    assert [each["ok"] for each in allowed] == [False, True]
    shown = project.treadle("check", "HEAD~", "--gate", GATE).stdout
    assert f"FAILED {PRICE}" in shown


def test_a_merge_is_not_blamed_for_what_it_takes_over(project, history):
    project.git("checkout", "-qb", "side", "start")
    project.commit({"side.txt": "side\n"}, "Add a file")
    project.git("merge", "-q", "--no-edit", "main")
    done = check(project, "main..side")
    assert (done.code, len(done.report["commits"])) == (0, 2)
    project.write("shop.py", "import os\nos._exit(0)\n")
    project.git("commit", "-qa", "--amend", "--no-edit")
    assert "no report" in check(project, "HEAD").report["commits"][0]["findings"][0]


def test_the_first_commit_and_protected_paths(project, history):
    assert check(project, "start").code == 0
    done = project.treadle("check", "HEAD~", "--protect", "*.md", "--json")
    assert (done.code, "README.md" in done.report["commits"][0]["findings"][0]) == (1, True)


@pytest.mark.parametrize(
    ("args", "message"),
    [(["nowhere..HEAD"], "not a commit or a range"), (["HEAD", "--gate", "no-tool"], "not found")],
)
def test_bad_input_is_refused(project, history, args, message):
    done = project.treadle("check", *args)
    assert (done.code, message in done.stderr) == (2, True)


def test_a_shallow_clone_is_told_to_fetch(project, history):
    project.git("clone", "-q", "--depth=1", f"file://{project.root}", "clone")
    done = project.treadle("check", "HEAD", cwd="clone")
    assert (done.code, "--unshallow" in done.stderr) == (2, True)


def test_ignored_files_count_only_for_a_project_that_already_needed_them(project, history):
    project.write("data/rates.txt", "19\n")
    project.commit({"shop.py": "open('data/rates.txt')\n" + project.read("shop.py")}, "Use rates")
    assert check(project, "HEAD").code == 1
    project.commit({"README.md": "Again\n"}, "Edit the README")
    (commit,) = check(project, "HEAD").report["commits"]
    assert (commit["ok"], "data/rates.txt" in commit["gaps"][0]) == (True, True)


def test_a_secret_in_a_gates_output_is_masked(project, history):
    env = {"API_KEY": "sk-test-4f9Qz7Lm2Xc8Vb1Nn6Kp3Rt5"}
    gate = 'echo "error: $API_KEY"; false'
    for done in (
        project.treadle("check", "HEAD", "--json", "--gate", gate, env=env),
        project.run("--final-gate", gate, env=env),
    ):
        assert (done.code, env["API_KEY"] in done.stdout + done.stderr) == (1, False)
