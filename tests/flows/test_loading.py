"""These tests cover a flow file's three dialects, their errors, the schema, and finding skills."""

import time
from datetime import datetime

import jsonschema
import pytest
import yaml

from tests.flows.support import MARKERS, ROUTED
from treadle.config.schedule import next_time
from treadle.config.skill_loop import dialects, load, schema
from treadle.core.errors import TreadleError
from treadle.core.script import Branch, select_branch

OLDEST = "entrypoint: a\nskills:\n  a:\n    model: small\n    next: [{skill: <DONE>}]\n"
VALIDATOR = jsonschema.Draft7Validator(schema())


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)

    def read(text, name="flow.yml", files=(), **how):
        for path, content in {f"repo/{name}": text, **dict(files)}.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / "repo" / name, tmp_path / "repo", tmp_path / "repo", **how)

    return read


def one(skill, top=""):
    """Return a flow whose one skill is on line 3."""
    return f"default_entrypoint: a\nskills:\n  a: {skill}\n{top}\n"


def routes(*written, top="router: {model: m}"):
    """Return a flow whose routes start on line 5."""
    return one("\n    next:" + "".join(f"\n    - {{{route}}}" for route in written), top)


def remarks(warnings):
    return [warning for warning in warnings if "found nowhere" not in warning]


MISSHAPEN = [
    ("skills: {a: }", 1, "no first skill"),
    ("skills: {a: }\ndefault_entrypiont: a", 1, 'Is "default_entrypiont" meant'),
    ("default_entrypoint: a", 1, "no skills"),
    ("default_entrypoint: a\nskills: {}", 2, "no skills"),
    ("", 1, "no skills"),
    ("- a", 1, "must be a mapping"),
    (one("{agent: codex}"), 3, "agent must be a mapping"),
    (one("{agent: {runtime: codx}}"), 3, "Closest: codex"),
    (one("{agent: {args: --yolo}}"), 3, "args must be a list"),
    (one("{agent: {args: [[x]]}}"), 3, "must be text"),
    (one("{next: {skill: a}}"), 3, "next must be a list"),
    (one("{next: [a]}"), 3, "a route must be a mapping"),
    (one("", "max_restarts: -1"), 4, "negative"),
    (one("", "max_iterations: many"), 4, "whole number"),
    (routes('skill: ""', top=""), 5, "leads nowhere"),
    (routes("skil: a", top=""), 5, 'Is "skil" meant'),
    (routes("skill: a"), 5, "needs an id"),
    (routes("id: x, when: OK, skill: a"), 5, "when is not allowed"),
    (routes("id: x, skill: <DONE>"), 5, "done: true"),
    (routes("id: x, criteria: c, done: true", "id: y, skill: a"), 6, "needs criteria"),
    (routes("id: x, done: true, skill: a"), 5, "both done and skill"),
    (routes("id: x, done: true, blocked: true"), 5, "both done and blocked"),
    (routes("id: x, blocked: true"), 5, "skill to resume at"),
    (routes("id: x, done: maybe"), 5, "true or false"),
    (routes("id: x, done: false"), 5, "leads nowhere"),
    (routes("id: x, done: true", top="router: {runtime: gpt}"), 6, "not a runtime"),
    (one("", "router: {model: m}"), 3, "has no route"),
    (ROUTED.replace("router: {runtime: claude}", "router: {}"), 6, "no router"),
    (ROUTED.replace("router: {runtime: claude}", ""), 6, "no router"),
]
BEYOND_A_SCHEMA = [
    ("default_entrypoint: b\nskills: {a: }", 1, 'no skill "b"'),
    (MARKERS.replace("skill: review", "skill: reveiw"), 5, "Closest: review"),
    (routes("id: x, skill: b"), 5, 'no skill "b"'),
    (routes("id: x, criteria: c, done: true", "id: x, criteria: d, skill: a"), 6, "two routes"),
    (one("", "schedule: every day"), 4, "five fields"),
    (one("", "schedule: 61 * * * *"), 4, "bad minute"),
    (one("", "schedule: CRON_TZ=Nowhere/Else @daily"), 4, "time zone"),
    (one("", "schedule: '@every day'"), 4, "90s"),
    (one("", "name: 'open"), 4, "invalid YAML"),
    (one("{next: [}"), 3, "invalid YAML"),
    (one("", "name: \x07"), 4, "control character"),
    (one("", "name: *unknown"), 4, "undefined"),
    (one('{agent: {args: ["a\\0"]}}'), 3, "null character"),
    (one("", "  a:"), 4, "given twice\n  Remove this one, or the one at flow.yml:3"),
    ("# 日本語の説明です。日本語の説明です。\n" + one("{model: a, model: b}"), 4, "given twice"),
]
VALID = [
    OLDEST,
    MARKERS,
    ROUTED,
    one(""),
    one("{next: []}", "tracker: {repo: owner/name}"),
    routes("id: x, done: true", top=""),
    routes("id: x, done: true", top="schedule: 0 9 * * *"),
    one("{agent: {runtime: cursor-cli}}"),
    "x-fast: &fast {model: m}\n" + one("{agent: {<<: *fast, runtime: codex}}"),
]


@pytest.mark.parametrize(("text", "line", "words"), MISSHAPEN + BEYOND_A_SCHEMA)
def test_an_error_names_its_line_and_its_cause(read, text, line, words):
    with pytest.raises(TreadleError) as caught:
        read(text)
    assert str(caught.value).startswith(f"flow.yml:{line}: ")
    assert words in str(caught.value)


@pytest.mark.parametrize("text", VALID)
def test_the_loader_and_the_schema_accept_the_same(read, text):
    assert remarks(read(text)[1]) == []
    VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize("text", [case[0] for case in MISSHAPEN] + [one("{nxet: []}")])
def test_the_schema_rejects_what_is_misshapen_or_misspelt(text):
    assert not VALIDATOR.is_valid(yaml.safe_load(text))


def test_the_schema_has_the_loaders_keys():
    VALIDATOR.check_schema(VALIDATOR.schema)
    parts = {name: part.get("properties") for name, part in schema()["definitions"].items()}
    assert set(schema()["properties"]) == set(dialects.FLOW_KEYS)
    assert set(parts["skill"]) == set(dialects.SKILL_KEYS)
    assert set(parts["agent"]) == set(dialects.AGENT_KEYS)
    assert set(parts["route"]) == set(dialects.ROUTE_KEYS)
    assert parts["agent"]["runtime"] == {
        "enum": ["claude", "codex", "opencode", "cursor-cli", "gemini", "copilot", "qwen", None],
        "default": "claude",
    }


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TreadleError, match=r"gone\.yml: does not exist"):
        load(tmp_path / "gone.yml", tmp_path, tmp_path)


def test_aliases_that_multiply_are_refused(read):
    bomb = "".join(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
    with pytest.raises(TreadleError, match="over the limit"):
        read(f"x-0: &a0 [x]\n{bomb}{one('')}")


@pytest.mark.parametrize(
    ("top", "limits"),
    [
        ("", (100, 900, 2)),
        ("max_iterations: 0\nidle_timeout_seconds: -5\nmax_restarts: 0", (100, 900, 0)),
        ("max_iterations: 7\nidle_timeout_seconds: 30\nmax_restarts: 5", (7, 30, 5)),
    ],
)
def test_limits_have_their_defaults(read, top, limits):
    script, _ = read(one("", top))
    assert (script.max_iterations, script.idle_timeout, script.max_restarts) == limits


def test_scalars_keep_their_spelling(read):
    text = "default_entrypoint: 1\nskills:\n  1: {agent: {model: 4.50, args: [--n, 03, yes]}}"
    runtime = read(text)[0].skills["1"].runtime
    assert (runtime.agent.model, runtime.args) == ("4.50", ("--n", "03", "yes"))


def test_the_oldest_dialect_has_its_model_on_the_skill(read):
    assert str(read(OLDEST)[0].skills["a"].runtime.agent) == "claude:small"


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_any_encoding_and_line_end_keeps_japanese_intact(read, codec):
    text = MARKERS.replace("Nothing is left to fix.", "品質が十分である").replace("\n", "\r\n")
    branch = read(text.encode(codec))[0].skills["review"].branches[0]
    assert branch == Branch("", when="<OK>", criteria="品質が十分である")


@pytest.mark.parametrize(
    ("file", "top", "name"),
    [("My Flow.yml", "", "my-flow"), ("f.yml", "name: ' A__b! '", "a-b"), ("!.yml", "", "default")],
)
def test_a_name_is_lower_case_and_dashed(read, file, top, name):
    assert read(one("", top), file)[0].name == name


def test_a_misspelt_key_gets_the_nearest_name_and_its_effect_is_told(read):
    assert remarks(read(MARKERS.replace("when:", "wehn:"))[1]) == [
        'flow.yml:8: "wehn" is not a key of a route, and is ignored. Closest: when.',
        "flow.yml:11: this route is never taken: an earlier one has no marker.",
    ]


def test_skills_out_of_reach_or_without_an_end_are_found(read):
    text = one("{next: [{skill: a}, {skill: <DONE>}]}", "  b:")
    assert [warning for warning in read(text)[1] if "no route from" in warning] == [
        'flow.yml:3: no route from "a" leads to an end.',
        'flow.yml:4: no route from "a" leads to "b".',
    ]
    assert not any("no route from" in warning for warning in read(text, entry="b")[1])


@pytest.mark.parametrize(
    ("message", "taken"),
    [
        ("All is well, so <OK>", 0),
        ("nothing", 2),
        ("<ok>", 2),
        ("<BAD> and <OK>", 0),
        ("I cannot say <OK> yet.\n  <BAD>", 1),
        ("I cannot say <OK> yet.\n**<BAD>**", 1),
    ],
)
def test_a_marker_on_its_own_line_outranks_one_in_a_sentence(message, taken):
    branches = (Branch("", when="<OK>"), Branch("a", when="<BAD>"), Branch("b"))
    assert select_branch(branches, message) == taken


@pytest.mark.parametrize(
    ("path", "command_in"),
    [
        ("repo/.claude/skills/a/SKILL.md", "."),
        ("repo/.claude/commands/a.md", "."),
        ("repo/flows/.claude/skills/a/SKILL.md", "flows"),
        ("home/.claude/skills/a/SKILL.md", "."),
        ("repo/.claude/skills/renamed/SKILL.md", ""),
        ("repo/flows/skills/a/SKILL.md", ""),
        *((f"repo/.{v}/skills/a/SKILL.md", "") for v in ("agents", "codex", "opencode", "cursor")),
        ("repo/.opencode/command/a.md", ""),
        ("repo/.github/prompts/a.prompt.md", ""),
        ("home/.agents/skills/a/SKILL.md", ""),
        ("home/.codex/prompts/a.md", ""),
        ("home/.config/opencode/commands/a.md", ""),
    ],
)
def test_a_skill_is_found_in_any_vendors_folder(read, path, command_in):
    files = {path: "---\r\nname: a\r\n---\r\nDo it.\r\n"}
    script, warnings = read(one(""), "flows/flow.yml", files)
    skill = script.skills["a"]
    assert (skill.text, skill.command_in, warnings) == ("Do it.", command_in, [])


def test_the_project_outranks_the_home_and_a_runtime_prefers_its_own_copy(read):
    places = ("home/.codex", "repo/.claude", "repo/.agents")
    files = {f"{place}/skills/a/SKILL.md": place for place in places}
    assert read(one(""), files=files)[0].skills["a"].text == "repo/.claude"
    assert read(one("{agent: {runtime: codex}}"))[0].skills["a"].text == "repo/.agents"


def test_opencode_prefers_claudes_copy_to_the_shared_one(read):
    files = {f"repo/{place}/skills/a/SKILL.md": place for place in (".claude", ".agents")}
    assert read(one("{agent: {runtime: opencode}}"), files=files)[0].skills["a"].text == ".claude"


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("CLAUDE_CONFIG_DIR", "moved"),
        ("CODEX_HOME", "moved"),
        ("XDG_CONFIG_HOME", "moved/opencode"),
    ],
)
def test_a_skill_is_found_in_a_moved_user_folder(read, tmp_path, monkeypatch, variable, folder):
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    files = {f"{folder}/skills/a/SKILL.md": "Do it."}
    assert read(one(""), files=files)[0].skills["a"].text == "Do it."


@pytest.mark.parametrize(
    ("agent", "path", "command_in"),
    [
        ("{args: [--bare]}", ".claude/commands/a.md", ""),
        ("{runtime: cursor-cli}", ".cursor/commands/a.md", "."),
        ("{runtime: cursor-cli}", ".claude/commands/a.md", ""),
        ("{runtime: gemini}", ".gemini/commands/a.toml", "."),
        ("{runtime: gemini}", ".gemini/skills/a/SKILL.md", ""),
        ("{runtime: codex}", ".claude/commands/a.md", "."),
    ],
)
def test_a_slash_command_is_used_only_where_the_cli_cannot_mistake_it(
    read, agent, path, command_in
):
    script, warnings = read(one(f"{{agent: {agent}}}"), files={f"repo/{path}": 'prompt = "Do it."'})
    assert (script.skills["a"].command_in, warnings) == (command_in, [])


def test_a_command_of_gemini_gives_its_prompt(read):
    files = {"repo/.gemini/commands/a.toml": 'prompt = "Fix {{args}}"'}
    assert read(one(""), files=files)[0].skills["a"].text == "Fix $ARGUMENTS"


def test_a_name_cannot_lead_out_of_the_skill_folders(read):
    files = {"repo/.claude/commands/other.md": "", "repo/private.md": "private"}
    script, warnings = read("default_entrypoint: &n ../../private\nskills: {*n : }", files=files)
    assert (script.skills["../../private"].text, "found nowhere" in warnings[0]) == ("", True)


@pytest.fixture
def in_madrid(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Madrid")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("schedule", "now", "due"),
    [
        ("*/5 * * * *", "2027-01-05T10:05:00+01", "2027-01-05T10:10:00+01"),
        ("0 9 ? * mon-fri", "2027-01-08T09:00:01+01", "2027-01-11T09:00:00+01"),
        ("0 0 * * 7", "2027-01-05T10:00:00+01", "2027-01-10T00:00:00+01"),
        ("0 0 */10 * WED", "2027-01-05T10:00:00+01", "2027-01-06T00:00:00+01"),
        ("@hourly", "2027-01-05T10:20:00+01", "2027-01-05T11:00:00+01"),
        ("@every 1m30s", "2027-01-05T10:20:00+01", "2027-01-05T10:21:30+01"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "2027-01-05T10:00:00+01", "2027-01-06T09:00:00+09"),
        ("*/30 * * * *", "2027-10-31T02:45:00+02", "2027-10-31T02:00:00+01"),
    ],
)
def test_a_schedule_is_next_due(in_madrid, schedule, now, due):
    now, due = (datetime.fromisoformat(text).timestamp() for text in (now, due))
    assert next_time(schedule, now) == due
