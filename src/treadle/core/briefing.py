"""A briefing is what the agent of one task is told about the rest of the backlog.

It is gathered where the whole state is at hand, and its size does not grow with the backlog, so it
can be sent to a worker on another machine.
"""

import heapq
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from treadle.core.model import Section, Task, sections_around
from treadle.core.records import Outcome, TaskReport
from treadle.core.state import State
from treadle.core.text import one_line

CONTEXT_LIMIT = 8000
"""All the context in a prompt takes at most this many bytes of UTF-8."""
MOST_BLOCKERS = 20
MOST_NOTES = 6
MOST_UPCOMING = 6
MOST_PARENTS = 4
MOST_SECTIONS = 10


class OtherTask(Struct, frozen=True, omit_defaults=True):
    """This describes a task other than the one to be worked. Each use fills in what it needs."""

    id: str
    title: str
    text: str = ""
    outcome: Outcome = "pending"
    commits: tuple[str, ...] = ()
    summary: str = ""
    notes: str = ""


class Briefing(Struct, frozen=True, omit_defaults=True):
    sections: tuple[Section, ...] = ()
    """These sections are around the task, and the outermost comes first."""
    parents: tuple[OtherTask, ...] = ()
    blockers: tuple[OtherTask, ...] = ()
    more_blockers: int = 0
    """So many blockers are left out."""
    noted: tuple[OtherTask, ...] = ()
    """These other tasks have left the newest notes, and the newest comes first."""
    upcoming: tuple[OtherTask, ...] = ()


def briefing_for_step(state: State, task_id: str) -> Briefing | None:
    """Return the briefing if the task's present step gives an agent a backlog's task to work on."""
    active = state.active_tasks.get(task_id)
    if not active or state.policy.runner or not state.policy.managed:
        return None
    return gather(state, active.task) if state.step_of(active).traits.role == "maker" else None


def gather(state: State, task: Task) -> Briefing:
    plan = state.plan
    sections = tuple(islice(sections_around(task.section, state.sections), MOST_SECTIONS))[::-1]
    if task.id not in plan.tasks:  # The task was removed from the backlog while it was worked.
        return Briefing(sections)
    blockers = plan.builds_on(task.id)
    shown = heapq.nlargest(MOST_BLOCKERS, blockers, key=lambda name: _finished_at(state, name))
    parents = islice((each for each in plan.ancestors(task.id) if not each.untrusted), MOST_PARENTS)
    running = [name for name in state.active_tasks if name != task.id and name in plan.tasks]
    upcoming = plan.after(task.id, state.settled, MOST_UPCOMING + len(running))
    outline = [name for name in dict.fromkeys([*running, *upcoming]) if name not in shown]
    return Briefing(
        sections,
        parents=tuple(map(_as_parent, parents)),
        blockers=tuple(_with_report(state, name) for name in shown),
        more_blockers=len(blockers) - len(shown),
        noted=tuple(_with_report(state, name) for name in newest_notes(state, {task.id, *shown})),
        upcoming=tuple(
            _named(state.tasks[name], "running" if name in running else "pending")
            for name in outline[:MOST_UPCOMING]
        ),
    )


def newest_notes(state: State, excluded: Iterable[str] = (), limit: int = MOST_NOTES) -> list[str]:
    """Return the tasks that have left the newest notes. An undone task counts as skipped."""
    noted = [record for record in state.records.values() if record.notes]
    unwanted = set(excluded)
    newest = heapq.nlargest(
        limit,
        (
            record
            for record in reversed(noted)
            if record.outcome in ("completed", "failed", "blocked") and record.id not in unwanted
        ),
        key=lambda record: record.finished_at or 0,
    )
    return [record.id for record in newest]


def _finished_at(state: State, name: str) -> float:
    record = state.records.get(name)
    return (record.finished_at or 0) if record else -1


def _named(task: Task, outcome: Outcome) -> OtherTask:
    return OtherTask(one_line(task.id), one_line(task.title, 120), outcome=outcome)


def _as_parent(task: Task) -> OtherTask:
    criteria = [f"- {criterion}" for criterion in task.acceptance if criterion not in task.body]
    text = "\n".join([task.body, *criteria]).strip()
    return OtherTask(one_line(task.id), one_line(task.title), text[:CONTEXT_LIMIT])


def _summary_with_corrections(record: TaskReport) -> str:
    """After a correction, the record's own summary tells only of that."""
    corrected = [each.replies_to for each in record.feedback if each.kind == "redo"]
    summaries = [*(corrected if record.earlier_commits else ()), record.summary]
    return " Then, as a correction: ".join(filter(None, summaries))


def _with_report(state: State, name: str) -> OtherTask:
    task = state.tasks.get(name)
    record = state.records.get(name) or TaskReport(name, "")
    title = one_line(task.title if task and not task.untrusted else record.title, 120)
    outcome = "completed" if name in state.plan.finished else record.outcome
    if record.outcome == "skipped":  # Its work, if there was any, has been undone.
        return OtherTask(one_line(name), title, outcome=outcome)
    # If a person has ticked a task that failed, the agent's summary is not of the finished work.
    summary = _summary_with_corrections(record) if record.outcome == outcome else ""
    commits = (*record.earlier_commits, *([record.commit] if record.commit else ()))
    return OtherTask(
        one_line(name),
        title,
        outcome=outcome,
        commits=tuple(dict.fromkeys(commits))[-3:],
        summary=one_line(summary or "", 2000),
        notes=one_line(record.notes or "", 4000),
    )
