"""This module draws a flow's graph of skills, as text or as a Mermaid flowchart."""

from collections.abc import Iterator

from treadle.core.script import Branch, Runtime, Script
from treadle.core.text import count, one_line
from treadle.views.formatting import joined
from treadle.views.screen import Line

_TO_END = (Branch(""),)
"""A skill without branches is drawn as if it had this one, which ends the flow."""


def graph_lines(script: Script) -> Iterator[Line]:
    """Yield a heading, and then each skill with its branches. Unreachable skills come last."""
    facts = joined(
        count(len(script.skills), "skill"),
        f"at most {count(script.max_iterations, 'iteration')}",
        f"routed by {_agent(script.router)}" if script.router else "",
        f"scheduled {one_line(script.schedule)}" if script.schedule else "",
    )
    yield Line((one_line(script.name), "bold"), (f"  {facts}", "dim"), hang=2)
    reachable = dict.fromkeys(script.reachable())
    for name in reachable | script.skills:
        yield Line()
        yield _skill_line(script, name, is_reachable=name in reachable)
        branches = script.skills[name].branches or _TO_END
        for number, branch in enumerate(branches, 1):
            condition = _condition(script, name, branch)
            yield _branch_line(branch, condition, is_last=number == len(branches))


def _skill_line(script: Script, name: str, *, is_reachable: bool) -> Line:
    skill = script.skills[name]
    mark = "●" if is_reachable else "○"
    if name == script.entry:
        mark = "▸"
    facts = joined(
        _agent(skill.runtime),
        one_line(skill.path) or "no instructions found",
        "" if is_reachable else "unreachable",
    )
    return Line((f"{mark} ", "cyan"), (one_line(name), "bold"), (f"  {facts}", "dim"), hang=4)


def _branch_line(branch: Branch, condition: str, *, is_last: bool) -> Line:
    return Line(
        ("  └─" if is_last else "  ├─", "dim"),
        f" {condition} " if condition else "",
        ("─> ", "dim"),
        ("a person, then " if branch.blocked else "", "yellow"),
        (one_line(branch.to), "bold") if branch.to else ("done", "green"),
        (f"  {one_line(branch.criteria)}" if branch.criteria else "", "dim"),
        hang=6,
    )


def _agent(runtime: Runtime) -> str:
    return one_line(" ".join((str(runtime.agent), *runtime.args)))


def _condition(script: Script, name: str, branch: Branch) -> str:
    """Return the route's id or the marker that selects this branch of the skill `name`."""
    fallback = "otherwise" if len(script.skills[name].branches) > 1 else ""
    return one_line(branch.id or branch.when or fallback, 80)


def mermaid(script: Script) -> str:
    nodes = {name: f"s{number}" for number, name in enumerate(script.skills)} | {"": "done"}
    lines = ["flowchart TD", f"start((start)) --> {nodes[script.entry]}", "done(((done)))"]
    lines += (f"{nodes[name]}[{_quoted(name)}]" for name in script.skills)
    for name, skill in script.skills.items():
        for branch in skill.branches or _TO_END:
            arrow, label = "-->", _condition(script, name, branch)
            if branch.blocked:
                arrow, label = "-.->", f"{label}, after a person"
            if label:
                arrow += f"|{_quoted(label)}|"
            lines.append(f"{nodes[name]} {arrow} {nodes[branch.to]}")
    return "\n    ".join(lines) + "\n"


def _quoted(text: str) -> str:
    """Quote a label. Punctuation becomes entities, or Mermaid would read it as HTML or Markdown."""
    safe = (c if c.isalnum() or c in " -.,:/" else f"#{ord(c)};" for c in one_line(text))
    return f'"{"".join(safe)}"'
