import shlex


def test_the_demo_needs_no_agent_and_none_of_the_users_git_settings(project):
    (project.bin / "claude").unlink()
    hook = project.write(project.home / "hooks/pre-commit", "#!/bin/sh\nexit 1\n", mode=0o755)
    settings = f"[commit]\ngpgsign = true\n[core]\nhooksPath = {hook.parent}\n"
    project.write(project.home / ".gitconfig", settings)
    done = project.treadle("demo", env={"TMPDIR": str(project.stage)})
    assert done.code == 0, done.stdout + done.stderr
    assert "A scripted worker" in done.stdout
    assert "AssertionError: 999 != 1000" in done.stdout
    assert "the verifier failed it (1/2)" in done.stdout
    assert "**Result**: PASS (2/2)" in done.stdout
    sample = shlex.split(done.stdout.splitlines()[-1])[1]
    log = project.git("-C", sample, "log", "--oneline")
    assert len(log.splitlines()) == 5
    assert log in done.stdout
    assert project.git("-C", sample, "status", "--porcelain") == ""
    status = project.treadle("status", "--json", cwd=sample)
    assert (status.task("T2")["attempts"], status.task("T3")["outcome"]) == (2, "completed")
    assert done.stdout.index("? Can you get the key") < done.stdout.index("$ treadle answer T3")


def test_a_named_agent_does_the_work_and_its_failure_fails_the_demo(project):
    project.agent("say 'status: blocked'")
    done = project.treadle("demo", "--agent", "claude", env={"TMPDIR": str(project.stage)})
    assert done.code == 1
    assert project.calls() == [("T1", 1), ("T3", 1)]
    assert "scripted" not in done.stdout


def test_an_unknown_agent_is_refused_before_anything_is_made(project):
    done = project.treadle("demo", "--agent", "clod", env={"TMPDIR": str(project.stage)})
    assert done.code == 2
    assert not list(project.stage.iterdir())
