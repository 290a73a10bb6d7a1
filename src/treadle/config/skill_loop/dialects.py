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


def read_script(sheet: YamlReader) -> Script:
    top = sheet.top
    sheet.record(top, "a flow", "default_entrypoint: build", FLOW_KEYS)
    nodes = sheet.mapping(top.get("skills"), "skills", "skills: {build: {next: [...]}}")
    if not nodes:
        raise sheet.error(
            top.members.get("skills", top), "the flow has no skills", _lack(top, "skills")
        )
    routes = (route for node in nodes.values() for route in node.get("next").items)
    routed = bool(top.get("router").value) or any(
        key in route.members for route in routes for key in _ROUTED_KEYS
    )
    skills = {name: _skill(sheet, name, routed) for name in nodes}
    if (restarts := sheet.number(top, "max_restarts")) and restarts < 0:
        raise sheet.error(top.get("max_restarts"), "max_restarts is negative", "0 allows none.")
    return Script(
        name=re.sub(r"[\W_]+", "-", (sheet.text(top, "name") or sheet.stem).lower()).strip("-")
        or "default",
        entry=_entry(sheet),
        skills=skills,
        routed=routed,
        router=_router(sheet, skills) if routed else None,
        max_iterations=max(sheet.number(top, "max_iterations") or 0, 0) or 100,
        idle_timeout=max(sheet.number(top, "idle_timeout_seconds") or 0, 0) or 900,
        max_restarts=2 if restarts is None else restarts,
        schedule=_schedule(sheet),
    )


def _lack(node: Node, key: str) -> str:
    """The remedy for a missing key, which may only be misspelt."""
    known = {*FLOW_KEYS, *SKILL_KEYS, *ROUTE_KEYS}
    near = [own for own in node.members if own not in known and nearest(own, [key])]
    return f'Is "{one_line(near[0], 80)}" meant to be "{key}"?' if near else f'Add "{key}".'


def _entry(sheet: YamlReader) -> str:
    top = sheet.top
    given = [key for key in ("default_entrypoint", "entrypoint") if sheet.text(top, key)]
    if not given:
        key = "default_entrypoint"
        raise sheet.error(top.members.get(key, top), "the flow has no first skill", _lack(top, key))
    if len(given) > 1:
        sheet.warn(top.get("entrypoint"), "entrypoint is ignored, as default_entrypoint is set.")
    return _known_skill(sheet, top, given[0])


def _known_skill(sheet: YamlReader, parent: Node, key: str) -> str:
    names, name = list(sheet.top.get("skills").members), sheet.text(parent, key)
    if name not in names:
        raise sheet.error(
            parent.get(key),
            f'there is no skill "{one_line(name, 80)}"',
            f"{nearest(name, [*names, DONE])}The skills are {some(names, 20)}.",
        )
    return name


def _skill(sheet: YamlReader, name: str, routed: bool) -> Skill:
    node = sheet.top.get("skills").get(name)
    if not name or name == DONE or not name.isprintable():
        raise sheet.error(node, f'"{one_line(name, 80)}" cannot name a skill', "Rename it.")
    sheet.record(node, "a skill", f"{name}: {{next: [...]}}", SKILL_KEYS)
    runtime = _runtime(sheet, node, "agent", sheet.text(node, "model"))
    routes = sheet.items(node, "next", "[{skill: review}]")
    for route in routes:
        sheet.record(route, "a route", "- skill: review", ROUTE_KEYS)
    if not routed:
        return Skill(name, runtime, _by_markers(sheet, routes))
    if not routes:
        raise sheet.error(node, f'the skill "{name}" has no route', _lack(node, "next"))
    return Skill(name, runtime, _by_router(sheet, routes))


def _runtime(sheet: YamlReader, parent: Node, key: str, model: str = "") -> Runtime:
    node = parent.get(key)
    sheet.record(node, key, f"{key}: {{runtime: codex}}", AGENT_KEYS)
    if (name := sheet.text(node, "runtime") or "claude") not in RUNTIMES:
        raise sheet.error(
            node.get("runtime"),
            f'"{one_line(name, 80)}" is not a runtime',
            f"{nearest(name, RUNTIMES)}Choose from {', '.join(RUNTIMES)}.",
        )
    args = (sheet.scalar(arg, "an argument") for arg in sheet.items(node, "args", '["--yolo"]'))
    return Runtime(AgentChoice(RUNTIMES[name], sheet.text(node, "model") or model), tuple(args))


def _by_markers(sheet: YamlReader, routes: list[Node]) -> tuple[Branch, ...]:
    branches, markers = [], set()
    for route in routes:
        if not (target := sheet.text(route, "skill")):
            remedy = f"{_lack(route, 'skill')} It takes a skill's name, or {DONE}."
            raise sheet.error(route, "this route leads nowhere", remedy)
        when = sheet.scalar(route.get("when"), "when")
        if "" in markers or when in markers:
            earlier = "has no marker" if "" in markers else "has the same marker"
            sheet.warn(route, f"this route is never taken: an earlier one {earlier}.")
        markers.add(when)
        to = "" if target == DONE else _known_skill(sheet, route, "skill")
        branches.append(Branch(to, when=when, criteria=sheet.text(route, "criteria")))
    return tuple(branches)


def _by_router(sheet: YamlReader, routes: list[Node]) -> tuple[Branch, ...]:
    branches: dict[str, Branch] = {}
    why = "in a flow that uses router, id, done or blocked"
    for route in routes:
        name, target, criteria = (sheet.text(route, key) for key in ("id", "skill", "criteria"))
        done, blocked = sheet.switch(route, "done"), sheet.switch(route, "blocked")
        if sheet.text(route, "when"):
            raise sheet.error(route.get("when"), f"when has no place {why}", "Use criteria.")
        if target == DONE:
            raise sheet.error(route.get("skill"), f"{DONE} has no place {why}", "Use done: true.")
        if not name:
            raise sheet.error(route, f"every route needs an id {why}", _lack(route, "id"))
        if name in branches:
            problem = f'two routes of this skill have the id "{one_line(name, 80)}"'
            raise sheet.error(route.get("id"), problem, "Rename one.")
        if len(routes) > 1 and not criteria:
            problem = "a route that is one of several needs criteria"
            raise sheet.error(route, problem, _lack(route, "criteria"))
        if done and (target or blocked):
            other = "blocked" if blocked else "skill"
            raise sheet.error(route, f"this route has both done and {other}", "Keep one.")
        if blocked and not target:
            raise sheet.error(
                route, "a blocked route needs a skill to resume at", _lack(route, "skill")
            )
        if not (done or target):
            remedy = f"{_lack(route, 'skill')} Or end the flow with done: true."
            raise sheet.error(route, "this route leads nowhere", remedy)
        to = "" if done else _known_skill(sheet, route, "skill")
        branches[name] = Branch(to, name, criteria=criteria, blocked=blocked)
    return tuple(branches.values())


def _router(sheet: YamlReader, skills: dict[str, Skill]) -> Runtime | None:
    top = sheet.top
    router = _runtime(sheet, top, "router")
    if any(top.get("router").get(key).value for key in AGENT_KEYS):
        return router
    for name, skill in skills.items():
        if len(skill.branches) > 1:
            raise sheet.error(
                top.get("skills").get(name),
                f'the skill "{name}" has several routes, and no router chooses among them',
                "Add at the top, for example: router: {runtime: claude}",
            )
    return None


def _schedule(sheet: YamlReader) -> str:
    if text := sheet.text(sheet.top, "schedule"):
        from treadle.config.schedule import next_time

        try:
            next_time(text, time.time())
        except ValueError as error:
            raise sheet.error(
                sheet.top.get("schedule"),
                f"the schedule cannot be kept: {error}",
                'For example: "*/15 9-17 * * MON-FRI", "@daily" or "@every 90s"',
            ) from error
    return text
