"""A backlog as a tree: each task once, under its parent or under the blocker that ends last."""

from collections.abc import Iterator

from treadle.core.records import PlannedTask, PlanReport
from treadle.core.text import count, join_names, one_line
from treadle.views.screen import Line
from treadle.views.words import MARKS, count_by_state, joined, short

DEEPEST = 5
"""Below this, a chain goes straight down the page. Each task still names its blockers."""
MOST_DONE = 20


def plan_lines(report: PlanReport) -> Iterator[Line]:
    states = count_by_state(task.state for task in report.tasks)
    facts = joined(report.format, count(len(report.tasks), "task"), states)
    yield Line((one_line(report.source), "bold"), (f"  {facts}", "dim"), hang=2)
    yield Line()
    shown = [task for task in report.tasks if task.state != "done"]
    if (done := len(report.tasks) - len(shown)) <= MOST_DONE:
        shown = list(report.tasks)
    else:
        yield Line((f"✓ {done} done: treadle plan --json lists them", "dim"))
    turns = {name: turn for turn, name in enumerate(report.order, 1)}
    rows = list(_walk(shown, turns))
    for (task, _), branch in zip(rows, _branches([depth for _, depth in rows]), strict=True):
        yield _row(task, branch)
    if rows:
        yield Line()
    order = join_names([short(name) for name in report.order], 30) or "no task can start"
    yield Line(("Order: ", "bold"), order, hang=7)
    for warning in report.warnings:
        yield Line(("Warning: ", "bold yellow"), one_line(warning, 1000), hang=2)


def _row(task: PlannedTask, branch: str) -> Line:
    mark, style = MARKS[task.state]
    faded = task.state in ("done", "held", "skipped")
    standing = f"{task.state}: {one_line(task.reason, 300)}" if task.reason else task.state
    return Line(
        (branch, "dim"),
        (f"{mark} ", style),
        (short(task.id), "dim" if faded else "bold"),
        (f" {one_line(task.title)}", "dim" if faded else ""),
        (f"  {standing}", style),
        hang=len(branch) + 2,
    )


def _walk(tasks: list[PlannedTask], turns: dict[str, int]) -> Iterator[tuple[PlannedTask, int]]:
    """Every task once, with its depth, each followed by those that hang from it."""
    parents = {child: task.id for task in tasks for child in task.children}
    unfinished = {task.id for task in tasks if task.state != "done"}
    below: dict[str | None, list[PlannedTask]] = {}
    for task in tasks:
        blockers = [
            name for name in task.blocked_by if name in unfinished and task.id in unfinished
        ]
        last = max(blockers, key=lambda name: turns.get(name, len(turns) + 1), default=None)
        below.setdefault(parents.get(task.id, last), []).append(task)
    seen = set()
    # No root leads to a cycle, so after the roots any task that is left over becomes one.
    for root in (*below.get(None, ()), *tasks):
        stack = [(root, 0)]
        while stack:
            task, depth = stack.pop()
            if task.id not in seen:
                seen.add(task.id)
                yield task, depth
                stack += ((t, min(depth + 1, DEEPEST)) for t in reversed(below.get(task.id, ())))


def _branches(depths: list[int]) -> list[str]:
    """The lines left of each row. From the bottom up, it is known which of them go on."""
    drawn = []
    goes_on = [False] * (DEEPEST + 1)
    for depth in reversed(depths):
        trunk = "".join("│ " if on else "  " for on in goes_on[1:depth])
        drawn.append(trunk + ("├─" if goes_on[depth] else "└─") if depth else "")
        goes_on[depth:] = [True] + [False] * (DEEPEST - depth)
    return drawn[::-1]
