"""These tests cover whole commands, with a scripted agent that speaks the protocol."""

import json
import shlex

import pytest

from tests.agents.scripted_acp import Scripted
from tests.support.programs import need

WORK = {"ask": "execute", "shell": 'echo x >> "$TREADLE_TASK_ID.txt"'}
REPORT = {"say": "status: completed\nsummary: Did it.\nverification: ran it"}
ROUTED_FLOW = """\
default_entrypoint: build
router: {runtime: %s}
skills:
  build:
    agent: {runtime: copilot}
    next: [{id: again, skill: build, criteria: It fails}, {id: end, done: true, criteria: It works}]
"""


@pytest.fixture
def agent(project):
    """The scripted agent is installed as copilot too."""
    agent = Scripted(project.stage / "My script", WORK, REPORT)
    project.program("copilot", f'#!/bin/sh\nexec {shlex.join(agent.words)} "$@"\n')
    return agent


def test_a_command_from_the_configuration_works_through_a_backlog(project, agent):
    config = f"agents = [{json.dumps(agent.name)}]\nno_verifier = true\n"
    project.backlog("Add a", "Add b", **{"treadle.toml": config})
    done = project.run("--agent-arg", "acp=--Loud", "--budget", "5", "--workers", "2")
    assert (done.code, sorted(project.subjects())) == (0, ["Add a", "Add b"])
    assert (done.task("1")["agent"], done.task("1")["cost_usd"]) == (agent.name, None)
    assert agent.received("arguments") == [{"arguments": ["--Loud"]}] * 2
    assert "only if it reports its cost" in done.stderr
    assert "the agent reported no usage" in done.gaps
    assert f"`{agent.name}` (not tried)" in project.treadle("doctor", "--json").stdout


def test_a_ready_made_agent_is_used_only_if_it_is_named(project, agent):
    project.backlog("Add a")
    (project.bin / "claude").unlink()
    assert "no coding agent is on PATH" in project.run().stderr
    assert project.run("--agent", "copilot:Big", "--no-verifier").code == 0
    assert agent.received("arguments") == [{"arguments": ["--acp", "--model", "Big"]}]


def test_doctor_gives_the_version_of_a_ready_made_agent_that_is_used(project):
    project.backlog("Add a", **{"treadle.toml": 'agents = ["qwen"]\nno_verifier = true\n'})
    project.program("qwen", "#!/bin/sh\necho 0.24.4\n")
    checks = project.treadle("doctor", "--json").report["checks"]
    assert [c["detail"].split(",")[0] for c in checks if c["name"] == "qwen"] == ["0.24.4"]


def test_a_task_cannot_name_a_command_of_its_own(project):
    command = project.program("intruder", '#!/bin/sh\ntouch "$STAGE/ran"\n')
    tasks = [{"id": 1, "title": "Add a", "agent": f"acp:{command}"}]
    project.commit({"tasks.json": json.dumps(tasks)})
    done = project.run(source="tasks.json")
    assert (done.outcomes, (project.stage / "ran").exists()) == ({"1": "blocked"}, False)


@pytest.mark.parametrize(
    ("task", "args", "remedy"),
    [
        ("Add a", ("--verifier", "copilot"), "another agent with --verifier"),
        ("Add a", ("--agent", "copilot"), "--no-verifier"),
        ("Add a", ("--agent", "claude", "--agent", "copilot"), "--no-verifier"),
        ("Add a (agent: copilot)", (), "--no-verifier"),
    ],
)
def test_it_is_refused_as_a_verifier_outside_the_sandbox(project, agent, task, args, remedy):
    project.backlog(task)
    done = project.run("--rubric", "default", *args)
    assert (done.code, "Pass --sandbox" in done.stderr, remedy in done.stderr) == (2, True, True)
    assert (agent.received("arguments"), project.calls()) == ([], [])


@pytest.mark.parametrize("args", [("--verifier", "claude"), ()])
def test_it_may_work_if_it_is_never_the_verifier(project, agent, args):
    project.backlog("Add a")
    project.agent("verdict pass", role="verifier")
    done = project.run("--agent", agent.name, *args)
    assert (done.code, project.subjects()) == (0, ["Add a"]), done.stdout


def test_outside_the_sandbox_it_does_not_review_its_own_findings(project):
    project.backlog("Add a")
    idle = Scripted(project.stage / "idle", REPORT)
    done = project.run("--agent", idle.name, "--attempts", "1")
    assert (done.outcomes, len(idle.prompts())) == ({"1": "failed"}, 1)


def test_a_failure_names_the_agent_once(project):
    project.backlog("Add a")
    broken = Scripted(project.stage / "broken", WORK, {"error": "It broke"})
    done = project.run("--agent", broken.name, "--attempts", "1")
    assert f"{broken.name} failed: It broke" in done.stdout


def test_check_refuses_it_as_a_verifier(project, agent):
    project.backlog("Add a")
    project.commit({"a.txt": "a"}, "Add a")
    done = project.treadle("check", "HEAD^..", "--verifier", agent.name)
    assert (done.code, "a verifier must be read-only" in done.stderr) == (2, True)


def test_a_refused_subject_pauses_the_run_with_the_hooks_words(project, agent):
    project.backlog("Add a")
    project.hook("commit-msg", "echo Begin with feat: >&2; exit 1")
    done = project.run("--agent", agent.name, "--no-verifier")
    assert (done.code, "Begin with feat:" in done.report["reason"]) == (3, True)
    assert (len(agent.prompts()), project.status()) == (1, "?? 1.txt")


def test_it_runs_a_flows_skill_but_is_no_router_outside_the_sandbox(project, agent):
    project.write(".github/skills/build/SKILL.md", "Build it well.")
    project.write("skill-loop.yml", ROUTED_FLOW % "copilot")
    refused = project.treadle("flow", "--foreground", "--json")
    assert (refused.code, "a router must be read-only" in refused.stderr) == (2, True)
    project.write("skill-loop.yml", ROUTED_FLOW % "claude")
    project.agent(r"""say '{\"route\": \"end\", \"reason\": \"fine\"}'""", role="router")
    assert project.treadle("flow", "--foreground", "--json").code == 0
    assert ["Build it well." in prompt for prompt in agent.prompts()] == [True]


def test_without_the_sdk_a_run_is_refused_and_doctor_says_why(project, agent):
    project.backlog("Add a", **{"treadle.toml": 'agents = ["copilot"]\nno_verifier = true\n'})
    project.write(project.stage / "sitecustomize.py", "import sys; sys.modules['acp'] = None")
    env, remedy = {"PYTHONPATH": str(project.stage)}, "Install Treadle with its extra: acp"
    done = project.run(env=env)
    assert (done.code, remedy in done.stderr) == (2, True)
    checks = project.treadle("doctor", "--json", env=env).report["checks"]
    assert [check["remedy"] for check in checks if check["status"] == "problem"] == [remedy]
    assert project.run("--agent", "claude", env=env).code == 0


@pytest.mark.parametrize("is_confined", [False, True])
def test_a_stopped_call_is_cancelled_and_later_resumed(project, is_confined):
    project.backlog("Add a")
    script = project.stage / "script"
    first = [WORK, {"shell": 'touch "$STAGE/began"'}, {"wait": True}]
    agent = Scripted(script, *first, {"result": {"stopReason": "cancelled"}})
    args = ("--agent", agent.name, "--no-verifier")
    if is_confined:
        need("bwrap")
        args += ("--sandbox", "--sandbox-write", str(project.stage))
    running = project.start_run(*args, until="began")
    running.terminate()
    assert (project.finish(running).code, agent.methods()[-1]) == (143, "session/cancel")
    Scripted(script, REPORT)
    done = project.run(*args)
    assert (done.code, done.task("1")["attempts"], project.read("1.txt")) == (0, 1, "x\n")
    assert agent.methods()[-2:] == ["session/load", "session/prompt"]


def test_a_saved_job_keeps_the_command(project, agent):
    items = project.write(project.stage / "items", "Add a\n")
    added = project.treadle("jobs", "add", "j", "--agent", agent.name, "--items", items)
    assert added.code == 0, added.stderr
    done = project.treadle("jobs", "start", "j", "--foreground", "--json")
    assert (done.code, [task["agent"] for task in done.report["tasks"]]) == (0, [agent.name])


def test_it_drafts_a_backlog(project):
    project.commit({"a.txt": "a"})
    tasks = {"say": json.dumps({"tasks": [{"id": "1", "title": "Add a"}], "missing": ""})}
    agent = Scripted(project.stage / "script", tasks)
    done = project.treadle("draft", "Plan the shop", "--agent", agent.name, "-o", "TODO.md")
    assert (done.code, "Add a" in project.read("TODO.md")) == (0, True), done.stderr


def test_it_works_on_temporal(project, cluster, agent):
    project.backlog("Add a")
    cluster.push()
    cluster.add_workers(1)
    done = project.run(*cluster.args, "--agent", agent.name, "--no-verifier")
    assert (done.code, cluster.subjects()) == (0, ["Add a"])
