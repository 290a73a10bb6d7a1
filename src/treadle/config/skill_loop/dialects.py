"""This module turns a flow's file into a `Script`, and checks the rules of its dialect.

skill-loop has had three dialects. The oldest says `entrypoint` and puts `model` on the skill. The
second takes the route whose marker (`when`) is in the skill's final message. In the newest, a
router agent chooses among routes that have an `id`.
"""

import re
import time

from treadle.agents import TABLE, options
from treadle.config.skill_loop.yaml_reader import YamlReader
from treadle.core.plan import closest_hint
from treadle.core.policy import AgentChoice
from treadle.core.script import Branch, Runtime, Script, Skill
from treadle.core.text import join_names, one_line
from treadle.sources.text.tree import Node

DONE = "<DONE>"
"""A route that names this in place of a skill ends the flow."""
DEFAULT_RUNTIME = "claude"
RUNTIMES = {agent.flow_name or agent.name: agent.name for agent in TABLE}
"""This maps the name of an agent in a flow's file to its name in Treadle."""
FLOW_KEYS = (
    *("name", "default_entrypoint", "entrypoint", "skills", "router", "schedule", "tracker"),
    *("max_iterations", "idle_timeout_seconds", "max_restarts"),
)
SKILL_KEYS = ("agent", "model", "next")
AGENT_KEYS = ("runtime", "model", "args")
ROUTE_KEYS = ("skill", "when", "criteria", "id", "done", "blocked")
_ROUTED_KEYS = ("id", "done", "blocked")
"""Only the newest dialect has these keys on a route."""
_OUTPUT_OPTIONS = {
    "claude": ("--output-format",),
    "codex": ("--json", "--experimental-json"),
    "opencode": ("--format",),
    "gemini": ("--output-format", "-o"),
}
"""These options set an agent's output format. Cursor's adapter leaves out its own."""


def read_script(reader: YamlReader) -> Script:
    """Return the flow that the file describes, without the text of its skills."""
    top = reader.top
    reader.check_keys(top, "a flow", "default_entrypoint: build", FLOW_KEYS)
    nodes = reader.mapping(top.get("skills"), "skills", "skills: {build: {next: [...]}}")
    if not nodes:
        raise reader.error(
            top.members.get("skills", top),
            "the flow has no skills",
            _missing_key_remedy(top, "skills"),
        )
    routes = (route for node in nodes.values() for route in node.get("next").items)
    routed = bool(top.get("router").value) or any(
        key in route.members for route in routes for key in _ROUTED_KEYS
    )
    skills = {name: _skill(reader, name, routed) for name in nodes}
    restarts = reader.number(top, "max_restarts")
    if restarts is not None and restarts < 0:
        raise reader.error(
            top.get("max_restarts"), "max_restarts is negative", "Use 0 to allow no restarts."
        )
    return Script(
        name=_flow_name(reader),
        entry=_entry(reader),
        skills=skills,
        routed=routed,
        router=_router(reader, skills) if routed else None,
        max_iterations=_limit(reader, "max_iterations", default=100),
        idle_timeout=_limit(reader, "idle_timeout_seconds", default=900),
        max_restarts=2 if restarts is None else restarts,
        schedule=_schedule(reader),
    )


def _flow_name(reader: YamlReader) -> str:
    """Return the name of the flow, or else of its file, in lower case and with dashes."""
    name = reader.text(reader.top, "name") or reader.stem
    return re.sub(r"[\W_]+", "-", name.lower()).strip("-") or "default"


def _limit(reader: YamlReader, key: str, *, default: int) -> int:
    """Return the number under `key` if it is positive, or else `default`."""
    number = reader.number(reader.top, key)
    return number if number is not None and number > 0 else default


def _missing_key_remedy(node: Node, key: str) -> str:
    """Return the advice for a missing key, which may only be misspelt."""
    known = {*FLOW_KEYS, *SKILL_KEYS, *ROUTE_KEYS}
    for written in node.members:
        if written not in known and closest_hint(written, [key]):
            return f'Is "{one_line(written, 80)}" meant to be "{key}"?'
    return f'Add "{key}".'


def _entry(reader: YamlReader) -> str:
    """Return the name of the first skill."""
    top = reader.top
    given = [key for key in ("default_entrypoint", "entrypoint") if reader.text(top, key)]
    if not given:
        key = "default_entrypoint"
        raise reader.error(
            top.members.get(key, top), "the flow has no first skill", _missing_key_remedy(top, key)
        )
    if len(given) > 1:
        reader.warn(top.get("entrypoint"), "entrypoint is ignored, as default_entrypoint is set.")
    return _known_skill(reader, top, given[0])


def _known_skill(reader: YamlReader, parent: Node, key: str) -> str:
    """Return the name under `key`, which must be that of a skill in the flow."""
    names = list(reader.top.get("skills").members)
    name = reader.text(parent, key)
    if name not in names:
        raise reader.error(
            parent.get(key),
            f'there is no skill "{one_line(name, 80)}"',
            f"{closest_hint(name, [*names, DONE])}The skills are {join_names(names, 20)}.",
        )
    return name


def _skill(reader: YamlReader, name: str, routed: bool) -> Skill:
    node = reader.top.get("skills").get(name)
    if not name or name == DONE or not name.isprintable():
        raise reader.error(node, f'"{one_line(name, 80)}" cannot name a skill', "Rename it.")
    reader.check_keys(node, "a skill", f"{name}: {{next: [...]}}", SKILL_KEYS)
    runtime = _runtime(reader, node, "agent", reader.text(node, "model"))
    routes = reader.items(node, "next", "[{skill: review}]")
    for route in routes:
        reader.check_keys(route, "a route", "- skill: review", ROUTE_KEYS)
    if not routed:
        return Skill(name, runtime, _marker_branches(reader, routes))
    if not routes:
        raise reader.error(
            node, f'the skill "{name}" has no route', _missing_key_remedy(node, "next")
        )
    return Skill(name, runtime, _router_branches(reader, routes))


def _runtime(reader: YamlReader, parent: Node, key: str, model: str = "") -> Runtime:
    """Return the agent under `key`, with its arguments. `model` applies if it names none."""
    node = parent.get(key)
    reader.check_keys(node, key, f"{key}: {{runtime: codex}}", AGENT_KEYS)
    name = reader.text(node, "runtime") or DEFAULT_RUNTIME
    if name not in RUNTIMES:
        raise reader.error(
            node.get("runtime"),
            f'"{one_line(name, 80)}" is not a runtime',
            f"{closest_hint(name, RUNTIMES)}Choose from {', '.join(RUNTIMES)}.",
        )
    agent = AgentChoice(RUNTIMES[name], reader.text(node, "model") or model)
    return Runtime(agent, _arguments(reader, node, agent.name))


def _arguments(reader: YamlReader, node: Node, agent: str) -> tuple[str, ...]:
    """Return the agent's arguments, without any that would keep Treadle from reading its events."""
    args = [reader.scalar(arg, "an argument") for arg in reader.items(node, "args", '["--yolo"]')]
    kept = []
    for option in options.group(args):
        if options.name(option) in _OUTPUT_OPTIONS.get(agent, ()):
            reason = f"Treadle sets the output format of {agent} itself"
            reader.warn(node.get("args"), f'"{" ".join(option)}" is ignored, because {reason}.')
        else:
            kept += option
    return tuple(kept)


def _marker_branches(reader: YamlReader, routes: list[Node]) -> tuple[Branch, ...]:
    branches, markers = [], set()
    for route in routes:
        target = reader.text(route, "skill")
        if not target:
            remedy = f"{_missing_key_remedy(route, 'skill')} It takes a skill's name, or {DONE}."
            raise reader.error(route, "this route leads nowhere", remedy)
        when = reader.scalar(route.get("when"), "when")
        if "" in markers or when in markers:
            earlier = "has no marker" if "" in markers else "has the same marker"
            reader.warn(route, f"this route is never taken: an earlier one {earlier}.")
        markers.add(when)
        to = "" if target == DONE else _known_skill(reader, route, "skill")
        branches.append(Branch(to, when=when, criteria=reader.text(route, "criteria")))
    return tuple(branches)


def _router_branches(reader: YamlReader, routes: list[Node]) -> tuple[Branch, ...]:
    branches: dict[str, Branch] = {}
    for route in routes:
        route_id = _route_id(reader, route)
        if route_id in branches:
            problem = f'two routes of this skill have the id "{one_line(route_id, 80)}"'
            raise reader.error(route.get("id"), problem, "Rename one.")
        criteria = reader.text(route, "criteria")
        if len(routes) > 1 and not criteria:
            problem = "a route that is one of several needs criteria"
            raise reader.error(route, problem, _missing_key_remedy(route, "criteria"))
        target = _route_target(reader, route)
        blocked = reader.boolean(route, "blocked")
        branches[route_id] = Branch(target, route_id, criteria=criteria, blocked=blocked)
    return tuple(branches.values())


def _route_id(reader: YamlReader, route: Node) -> str:
    """Return the id of a router's route, and refuse a route written in the marker dialect."""
    where = "in a flow that uses router, id, done or blocked"
    if reader.text(route, "when"):
        raise reader.error(route.get("when"), f"when is not allowed {where}", "Use criteria.")
    if reader.text(route, "skill") == DONE:
        raise reader.error(route.get("skill"), f"{DONE} is not allowed {where}", "Use done: true.")
    route_id = reader.text(route, "id")
    if not route_id:
        remedy = _missing_key_remedy(route, "id")
        raise reader.error(route, f"every route needs an id {where}", remedy)
    return route_id


def _route_target(reader: YamlReader, route: Node) -> str:
    """Return the skill that a router's route leads to, or "" if the route ends the flow."""
    target = reader.text(route, "skill")
    blocked = reader.boolean(route, "blocked")
    if reader.boolean(route, "done"):
        if target or blocked:
            other = "blocked" if blocked else "skill"
            raise reader.error(route, f"this route has both done and {other}", "Keep one.")
        return ""
    if target:
        return _known_skill(reader, route, "skill")
    remedy = _missing_key_remedy(route, "skill")
    if blocked:
        raise reader.error(route, "a blocked route needs a skill to resume at", remedy)
    raise reader.error(
        route, "this route leads nowhere", f"{remedy} Or end the flow with done: true."
    )


def _router(reader: YamlReader, skills: dict[str, Skill]) -> Runtime | None:
    """Return the router. A flow needs none if each of its skills has only one route."""
    top = reader.top
    router = _runtime(reader, top, "router")
    if any(top.get("router").get(key).value for key in AGENT_KEYS):
        return router
    for name, skill in skills.items():
        if len(skill.branches) > 1:
            raise reader.error(
                top.get("skills").get(name),
                f'the skill "{name}" has several routes, and no router chooses among them',
                "Add at the top, for example: router: {runtime: claude}",
            )
    return None


def _schedule(reader: YamlReader) -> str:
    """Return the flow's schedule, if it has one, after checking that it can be read."""
    text = reader.text(reader.top, "schedule")
    if not text:
        return ""
    from treadle.config.schedule import next_time  # It would add milliseconds to every start-up.

    try:
        next_time(text, time.time())
    except ValueError as error:
        raise reader.error(
            reader.top.get("schedule"),
            f"the schedule is not valid: {error}",
            'For example: "*/15 9-17 * * MON-FRI", "@daily" or "@every 90s"',
        ) from error
    return text
