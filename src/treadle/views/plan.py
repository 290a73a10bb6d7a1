"""This module draws a backlog as a tree.

Each task appears once, under its parent, or else under the blocker that will finish last.
"""

from collections.abc import Iterator

from treadle.core.records import PlannedTask, PlanReport
from treadle.core.text import count, join_names, one_line
from treadle.views.formatting import MARKS, count_by_state, joined, short
from treadle.views.screen import Line

DEEPEST = 5
"""Deeper tasks are not indented any further. Each of them still names its blockers."""
MOST_DONE = 20
"""If more tasks than this are done, they are counted and not listed."""


def plan_lines(report: PlanReport) -> Iterator[Line]:
    states = count_by_state(task.state for task in report.tasks)
    facts = joined(count(len(report.tasks), "task"), states)
    yield Line((one_line(report.source), "bold"), (f"  {facts}", "dim"), hang=2)
    yield Line((one_line(report.reading, 400), "dim"), hang=2)
    yield Line()
    shown = [task for task in report.tasks if task.state != "done"]
    done = len(report.tasks) - len(shown)
    if done <= MOST_DONE:
        shown = list(report.tasks)
    else:
        yield Line((f"✓ {done} done: treadle plan --json lists them", "dim"))
    positions = {name: position for position, name in enumerate(report.order, 1)}
    rows = list(_walk(shown, positions))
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
    status = f"{task.state}: {one_line(task.reason, 300)}" if task.reason else task.state
    return Line(
        (branch, "dim"),
        (f"{mark} ", style),
        (short(task.id), "dim" if faded else "bold"),
        (f" {one_line(task.title)}", "dim" if faded else ""),
        (f"  {status}", style),
        hang=len(branch) + 2,
    )


def _walk(tasks: list[PlannedTask], positions: dict[str, int]) -> Iterator[tuple[PlannedTask, int]]:
    """Yield each task once with its depth, followed by the tasks that are drawn under it.

    `positions` gives each task's place in the order of work.
    """
    parents = {child: task.id for task in tasks for child in task.children}
    unfinished = {task.id for task in tasks if task.state != "done"}
    never = len(positions) + 1
    below: dict[str | None, list[PlannedTask]] = {}
    for task in tasks:
        blockers = [
            name for name in task.blocked_by if name in unfinished and task.id in unfinished
        ]
        last = max(blockers, key=lambda name: positions.get(name, never), default=None)
        below.setdefault(parents.get(task.id, last), []).append(task)
    seen = set()
    # No root leads into a cycle, so a task that is left over after the roots becomes a root too.
    for root in (*below.get(None, ()), *tasks):
        stack = [(root, 0)]
        while stack:
            task, depth = stack.pop()
            if task.id not in seen:
                seen.add(task.id)
                yield task, depth
                next_depth = min(depth + 1, DEEPEST)
                stack += ((child, next_depth) for child in reversed(below.get(task.id, ())))


def _branches(depths: list[int]) -> list[str]:
    """Return the tree's lines to the left of each row.

    The rows are read from the bottom up, so that it is known at which depths another row follows.
    """
    branches = []
    continues = [False] * (DEEPEST + 1)
    for depth in reversed(depths):
        trunk = "".join("│ " if has_more else "  " for has_more in continues[1:depth])
        corner = "├─" if continues[depth] else "└─"
        branches.append(trunk + corner if depth else "")
        continues[depth:] = [True] + [False] * (DEEPEST - depth)
    return branches[::-1]
