"""The subjects that agents propose, and the commit-msg hook."""

import pytest

from tests.engines.test_long_work import LIMITED

HOOK = 'grep -q "^feat: " "$1" || { echo "Begin with feat:"; exit 1; }'
KEY = "sk-test-4f9Qz7Lm2Xc8Vb1Nn6Kp3Rt5"


def proposes(project, subject):
    project.backlog("Add a")
    report = r"status: completed\\nsummary: Did it\\nverification: ran"
    project.agent(rf'work; say "{report}\\ncommit: {subject}"')


@pytest.mark.parametrize(
    ("args", "config", "subject"),
    [
        ((), "", "Add the letter"),
        (("--commit-message", "{id}: {title}"), "", "1: Add a"),
        (("--commit-message", "{title}"), "", "Add a"),
        ((), 'commit_message = "{title}"\n', "Add a"),
    ],
)
def test_the_agents_subject_is_used_unless_the_user_chose_one(project, args, config, subject):
    proposes(project, "Add the letter")
    project.write("treadle.toml", config)
    assert (project.run(*args).code, project.subjects()) == (0, [subject])


def test_a_secret_in_a_subject_is_masked(project):
    proposes(project, "Use $API_KEY")
    assert project.run(env={"API_KEY": KEY}).code == 0
    (subject,) = project.subjects()
    assert (subject.startswith("Use "), KEY in subject) == (True, False)


def test_each_correction_gets_a_subject_of_its_own(project):
    project.backlog("Add a")
    project.run()
    for _ in range(2):
        project.treadle("redo", "1", "More.")
        project.run()
    assert project.subjects() == ["Add a", "Add a (correction)", "Add a (correction 2)"]


@pytest.mark.parametrize("mode", [(), ("--workers", "2")], ids=["place", "trees"])
def test_a_refused_subject_is_asked_for_again_read_only_and_through_a_limit(project, mode):
    proposes(project, "Add the letter")
    project.hook("commit-msg", HOOK)
    answer = "echo x > 1.txt; say 'commit: feat: add the letter'"
    project.agent(f"[ $CALL != 2 ] || {{ {LIMITED}; }}; {answer}", role="reworder")
    done = project.run("--attempts", "1", "--mark", *mode)
    assert (done.code, project.subjects(), project.status()) == (0, ["feat: add the letter"], "")
    assert (project.read("1.txt"), project.files_in()) == ("1\n", ["1.txt", "TODO.md"])
    assert (done.task("1")["cost_usd"], done.task("1")["summary"]) == (0.02, "Did it")
    assert "> Begin with feat:" in project.prompt(3)
    assert "--tools Read,Grep,Glob" in project.read(project.stage / "args.3")


def test_a_subject_is_asked_for_again_on_temporal(project, cluster):
    proposes(project, "Add the letter")
    hook = project.write(project.stage / "hooks/commit-msg", f"#!/bin/sh\n{HOOK}\n", mode=0o755)
    project.git("config", "--global", "core.hooksPath", str(hook.parent))
    project.agent("say 'commit: feat: add the letter'", role="reworder")
    cluster.add_workers(2)
    cluster.push()
    assert project.run(*cluster.args).code == 0
    cluster.pull()
    assert project.subjects() == ["feat: add the letter"]


@pytest.mark.parametrize(
    ("fault", "args", "asked"),
    [("hook", (), 1), ("hook", ("--commit-message", "{title}"), 0), ("signing", (), 0)],
)
def test_the_run_pauses_when_another_subject_does_not_or_cannot_help(project, fault, args, asked):
    proposes(project, "feat: add it" if fault == "signing" else "Add it")
    project.hook("commit-msg", HOOK)
    if fault == "signing":
        project.git("config", "commit.gpgsign", "true")
        project.git("config", "gpg.program", "false")
    project.agent("say 'commit: Still wrong'", role="reworder")
    paused = project.run(*args)
    assert (paused.code, project.status(), len(project.calls("reworder"))) == (3, "?? 1.txt", asked)
    assert ("Begin with feat:" in paused.report["reason"]) == (fault == "hook")
