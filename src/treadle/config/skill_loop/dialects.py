"""The rules of the three dialects.

The oldest says `entrypoint` and puts `model` on the skill. The next routes by markers (`when`).
The newest has a router agent choose among routes that have an `id`.
"""

import re
import time

from treadle.config.skill_loop.yaml_reader import YamlReader
from treadle.core.plan import nearest
from treadle.core.policy import AgentChoice
from treadle.core.script import Branch, Runtime, Script, Skill
from treadle.core.text import one_line, some
from treadle.sources.text.tree import Node

DONE = "<DONE>"
RUNTIMES = {
    "claude": "claude",
    "codex": "codex",
    "opencode": "opencode",
    "cursor-cli": "cursor",
    "gemini": "gemini",
}
"""A flow's name for an agent, and Treadle's."""
FLOW_KEYS = (
    *("name", "default_entrypoint", "entrypoint", "skills", "router", "schedule", "tracker"),
    *("max_iterations", "idle_timeout_seconds", "max_restarts"),
)
SKILL_KEYS = ("agent", "model", "next")
AGENT_KEYS = ("runtime", "model", "args")
ROUTE_KEYS = ("skill", "when", "criteria", "id", "done", "blocked")
_ROUTED_KEYS = ("id", "done", "blocked")


def read_script(reader: YamlReader) -> Script:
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
    if (restarts := reader.number(top, "max_restarts")) and restarts < 0:
        raise reader.error(top.get("max_restarts"), "max_restarts is negative", "0 allows none.")
    return Script(
        name=re.sub(r"[\W_]+", "-", (reader.text(top, "name") or reader.stem).lower()).strip("-")
        or "default",
        entry=_entry(reader),
        skills=skills,
        routed=routed,
        router=_router(reader, skills) if routed else None,
        max_iterations=max(reader.number(top, "max_iterations") or 0, 0) or 100,
        idle_timeout=max(reader.number(top, "idle_timeout_seconds") or 0, 0) or 900,
        max_restarts=2 if restarts is None else restarts,
        schedule=_schedule(reader),
    )


def _missing_key_remedy(node: Node, key: str) -> str:
    """The remedy for a missing key, which may only be misspelt."""
    known = {*FLOW_KEYS, *SKILL_KEYS, *ROUTE_KEYS}
    near = [own for own in node.members if own not in known and nearest(own, [key])]
    return f'Is "{one_line(near[0], 80)}" meant to be "{key}"?' if near else f'Add "{key}".'


def _entry(reader: YamlReader) -> str:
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
    names, name = list(reader.top.get("skills").members), reader.text(parent, key)
    if name not in names:
        raise reader.error(
            parent.get(key),
            f'there is no skill "{one_line(name, 80)}"',
            f"{nearest(name, [*names, DONE])}The skills are {some(names, 20)}.",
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
        return Skill(name, runtime, _by_markers(reader, routes))
    if not routes:
        raise reader.error(
            node, f'the skill "{name}" has no route', _missing_key_remedy(node, "next")
        )
    return Skill(name, runtime, _by_router(reader, routes))


def _runtime(reader: YamlReader, parent: Node, key: str, model: str = "") -> Runtime:
    node = parent.get(key)
    reader.check_keys(node, key, f"{key}: {{runtime: codex}}", AGENT_KEYS)
    if (name := reader.text(node, "runtime") or "claude") not in RUNTIMES:
        raise reader.error(
            node.get("runtime"),
            f'"{one_line(name, 80)}" is not a runtime',
            f"{nearest(name, RUNTIMES)}Choose from {', '.join(RUNTIMES)}.",
        )
    args = (reader.scalar(arg, "an argument") for arg in reader.items(node, "args", '["--yolo"]'))
    return Runtime(AgentChoice(RUNTIMES[name], reader.text(node, "model") or model), tuple(args))


def _by_markers(reader: YamlReader, routes: list[Node]) -> tuple[Branch, ...]:
    branches, markers = [], set()
    for route in routes:
        if not (target := reader.text(route, "skill")):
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


def _by_router(reader: YamlReader, routes: list[Node]) -> tuple[Branch, ...]:
    branches: dict[str, Branch] = {}
    why = "in a flow that uses router, id, done or blocked"
    for route in routes:
        name, target, criteria = (reader.text(route, key) for key in ("id", "skill", "criteria"))
        done, blocked = reader.boolean(route, "done"), reader.boolean(route, "blocked")
        if reader.text(route, "when"):
            raise reader.error(route.get("when"), f"when has no place {why}", "Use criteria.")
        if target == DONE:
            raise reader.error(route.get("skill"), f"{DONE} has no place {why}", "Use done: true.")
        if not name:
            raise reader.error(
                route, f"every route needs an id {why}", _missing_key_remedy(route, "id")
            )
        if name in branches:
            problem = f'two routes of this skill have the id "{one_line(name, 80)}"'
            raise reader.error(route.get("id"), problem, "Rename one.")
        if len(routes) > 1 and not criteria:
            problem = "a route that is one of several needs criteria"
            raise reader.error(route, problem, _missing_key_remedy(route, "criteria"))
        if done and (target or blocked):
            other = "blocked" if blocked else "skill"
            raise reader.error(route, f"this route has both done and {other}", "Keep one.")
        if blocked and not target:
            raise reader.error(
                route,
                "a blocked route needs a skill to resume at",
                _missing_key_remedy(route, "skill"),
            )
        if not (done or target):
            remedy = f"{_missing_key_remedy(route, 'skill')} Or end the flow with done: true."
            raise reader.error(route, "this route leads nowhere", remedy)
        to = "" if done else _known_skill(reader, route, "skill")
        branches[name] = Branch(to, name, criteria=criteria, blocked=blocked)
    return tuple(branches.values())


def _router(reader: YamlReader, skills: dict[str, Skill]) -> Runtime | None:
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
    if text := reader.text(reader.top, "schedule"):
        from treadle.config.schedule import next_time

        try:
            next_time(text, time.time())
        except ValueError as error:
            raise reader.error(
                reader.top.get("schedule"),
                f"the schedule cannot be kept: {error}",
                'For example: "*/15 9-17 * * MON-FRI", "@daily" or "@every 90s"',
            ) from error
    return text
