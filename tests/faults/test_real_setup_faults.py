"""A real CLI with a broken set-up stops the run at once, with the cause, and uses no attempt."""

import json

import pytest

from tests.support.rig import Rig

SAYS_NO = [{"hooks": [{"type": "command", "command": "echo Policy says no >&2; exit 2"}]}]


@pytest.fixture
def stopped(project, tmp_path):
    """Runs two tasks, with `files` in the agent's home. Returns why the run paused."""

    def stopped(cli, *args, steps=(), files=None, env=None):
        project.backlog("Write the file", "Write the file again")
        rig = Rig(tmp_path / "rig", cli)
        for name, content in (files or {}).items():
            text = content if isinstance(content, str) else json.dumps(content)
            project.write(rig.home / name, text)
        argv = ["treadle", *project.run_args("--agent", cli, "--attempts", "1", *args)]
        rules = [{"match": "Write the file", "steps": list(steps)}]
        done = rig.run(argv, rules, cwd=project.root, env=env)
        report = json.loads(done.stdout)
        assert (done.returncode, [task["attempts"] for task in report["tasks"]]) == (3, [0, 0])
        return report["reason"]

    return stopped


def test_gemini_without_a_key(stopped):
    reason = stopped("gemini", env={"GEMINI_API_KEY": ""})
    assert "you must specify the GEMINI_API_KEY" in reason
    assert "exit code 41" in reason


def test_gemini_without_its_sandbox(stopped):
    assert "Invalid sandbox command 'nope'" in stopped("gemini", env={"GEMINI_SANDBOX": "nope"})


def test_gemini_with_broken_settings(stopped, project):
    broken = project.write(".gemini/settings.json", "{ nope")
    assert f"Error in {broken}" in stopped("gemini")


def test_claude_in_a_disabled_organization(stopped):
    error = {"type": "invalid_request_error", "message": "This organization has been disabled."}
    step = {"http_error": 400, "body": {"type": "error", "error": error}}
    assert "disabled organization" in stopped("claude", steps=[step])


def test_codex_at_its_spend_cap(stopped):
    headers = {"x-codex-rate-limit-reached-type": "workspace_owner_usage_limit_reached"}
    step = {
        "http_error": 429,
        "headers": headers,
        "body": {"error": {"type": "usage_limit_reached"}},
    }
    assert "You hit your spend cap" in stopped("codex", steps=[step])


def test_claudes_hook_blocks_every_prompt(stopped):
    files = {".claude/settings.json": {"hooks": {"UserPromptSubmit": SAYS_NO}}}
    reason = stopped("claude", files=files)
    assert "Policy says no" in reason
    assert "Write the file" not in reason


def test_codexs_hook_blocks_every_prompt(stopped):
    files = {".codex/hooks.json": {"hooks": {"UserPromptSubmit": SAYS_NO}}}
    trusted = ("--agent-arg", "codex=--dangerously-bypass-hook-trust")
    assert "a hook blocks the prompt" in stopped("codex", *trusted, files=files)


def test_geminis_hook_blocks_every_prompt(stopped, project):
    project.write(".gemini/settings.json", json.dumps({"hooks": {"BeforeAgent": SAYS_NO}}))
    assert "Policy says no" in stopped("gemini", env={"GEMINI_CLI_TRUST_WORKSPACE": "true"})


def test_opencodes_plugin_blocks_every_prompt(stopped):
    # With these, opencode takes the plugin's library for installed and needs no network.
    installed = {"dependencies": {"@opencode-ai/plugin": "*"}}
    hook = '"chat.message": async () => { throw new Error("Policy says no") }'
    files = {
        "package.json": installed,
        "package-lock.json": {"packages": {"": installed}},
        "node_modules/.keep": "",
        "plugin/no.js": f"export const No = async () => ({{ {hook} }})",
    }
    files = {f".config/opencode/{name}": content for name, content in files.items()}
    assert "Policy says no" in stopped("opencode", files=files)


@pytest.mark.parametrize(
    ("cli", "env", "cause"),
    [
        ("codex", {"CODEX_HOME": "/no/such/folder"}, "/no/such/folder"),
        ("gemini", {"NODE_OPTIONS": "--no-such-flag"}, "not allowed in NODE_OPTIONS"),
        ("claude", {"ANTHROPIC_BASE_URL": "not a url"}, "Invalid URL"),
        ("claude", {"CLAUDE_CODE_USE_FOUNDRY": "1"}, "ANTHROPIC_FOUNDRY_RESOURCE"),
    ],
)
def test_a_bad_environment_variable(stopped, cli, env, cause):
    assert cause in stopped(cli, env=env)


def refusal(status, message):
    error = {"type": "invalid_request_error", "message": message}
    return {"http_error": status, "body": {"type": "error", "error": error}}


def test_a_proxy_that_wants_a_login(stopped):
    assert "HTTPS_PROXY" in stopped("claude", steps=[refusal(407, "Who are you?")])


def test_a_gateways_spend_cap_that_is_reached_in_mid_call(stopped):
    steps = [{"shell": "touch half"}, refusal(400, "Budget has been exceeded! Max budget: 10.0")]
    assert "spending cap" in stopped("codex", steps=steps)


@pytest.mark.parametrize(
    ("refused", "code", "attempts"), [("e", 3, [0, 0]), ("Write the odd file", 1, [1, 1])]
)
def test_an_unknown_refusal_stops_the_run_only_if_every_prompt_meets_it(
    project, tmp_path, refused, code, attempts
):
    project.backlog("Write the odd file", "Write the file")
    works = [
        {"shell": "touch made.txt"},
        {"say": "status: completed\nsummary: Did it\nverification: ran it"},
    ]
    rules = [
        {"match": refused, "steps": [refusal(400, "Rule 7 of the gateway applies")]},
        {"match": "Write the file", "steps": works},
    ]
    argv = ["treadle", *project.run_args("--agent", "codex", "--attempts", "1")]
    done = Rig(tmp_path / "rig", "codex").run(argv, rules, cwd=project.root)
    tasks = json.loads(done.stdout)["tasks"]
    assert (done.returncode, [task["attempts"] for task in tasks]) == (code, attempts)
    assert "Rule 7" in done.stdout
    assert project.subjects() == ([] if code == 3 else ["Write the file"])
