"""A run's state, as a fold over its events."""

from msgspec.structs import replace

from treadle.core import events
from treadle.core.events import Stopping, StoredOutcome
from treadle.core.model import Task
from treadle.core.policy import backoff
from treadle.core.records import TaskReport
from treadle.core.routing import finish, start
from treadle.core.state import LONGEST_WAIT, ActiveTask, Invocation, State
from treadle.core.text import some


def apply(state: State, event: events.AnyEvent, at: float) -> StoredOutcome | None:
    """Fold one event into `state`. Returns what to remember if it settled or reopened a task."""
    memory = None
    match event:
        case events.Opened():
            _open(state, event, at)
        case events.Listed():
            _list(state, event)
        case events.Unlisted():
            _fail_to_list(state, event, at)
        case events.Picked():
            # A decision may have been recorded between the machine's choice and this event.
            if not state.stale or event.task in state.ready():
                _pick(state, state.tasks[event.task])
        case events.Started():
            if event.task not in state.active_tasks:  # Earlier releases went on with such a pick.
                _pick(state, state.tasks[event.task])
            start(state, state.active_tasks[event.task], event, at)
        case events.Finished():
            memory = finish(state, state.active_tasks[event.task], event.result, at)
        case events.Decided():
            return _decide(state, event)
        case events.Stopping():
            state.stop = state.stop or event
        case events.Closed():
            state.closed = True
        case events.Scheduled():
            state.scheduled = event.due
            if event.due is None:
                state.stop = Stopping("stopped", 0, event.reason)
            return None
    state.updated_at = at
    return memory


def _open(state: State, event: events.Opened, at: float) -> None:
    state.policy, state.flow, state.source_name = event.policy, event.flow, event.source_name
    state.red_gates.update(event.red_gates)
    state.notes.extend(event.notes)
    state.earlier_seconds += state.updated_at - state.invocation.began
    state.started_at = state.started_at or at
    state.invocation = Invocation(began=at)
    state.stop, state.closed, state.stale = None, False, True
    state.replan()
    state.scheduled, state.answer, state.kind = None, event.answer, event.kind
    # A person may have switched accounts since. Asking costs nothing, and brings the time again.
    state.limits.clear()
    if event.policy.schedule and not state.active_tasks:
        state.records.clear()
        state.settled.clear()
    for active in state.active_tasks.values():
        active.since, active.stalled, active.orphaned = None, False, True
        active.asking = active.kept = active.landing = False


def _list(state: State, event: events.Listed) -> None:
    for task in event.changed:
        old, record = state.tasks.get(task.id), state.records.get(task.id)
        state.tasks[task.id] = task
        if old and _only_marked(old, task):
            if task.status == "done":
                state.count_as_finished(task.id)
            continue
        state.replan()
        if old and old.fingerprint != task.fingerprint and task.id not in state.active_tasks:
            state.parked.pop(task.id, None)
            if record and (old.key != task.key or record.outcome not in ("completed", "skipped")):
                _forget(state, old)
    if event.ids is not None:
        state.tasks = {name: state.tasks[name] for name in event.ids}
        state.replan()
    for name, memory in event.known.items():
        state.remember(name, replace(memory.record, id=name, earlier=True))
    state.warnings, state.errors = event.warnings, event.errors
    state.stale, state.invocation.read_failures = False, 0
    if event.vanished:
        reason = (
            f"the recorded commit of task {some(event.vanished)} is no longer on this branch. "
            "If it landed on a remote, pull. "
            f"To do it again: treadle retry {event.vanished[0]}. "
            f"To count it as done: treadle skip --done {event.vanished[0]}"
        )
        state.stop = state.stop or Stopping("paused", 3, reason)


def _decide(state: State, event: events.Decided) -> StoredOutcome | None:
    """Apply a person's decision, unless it comes too late because the task is being worked."""
    if event.task in state.active_tasks:
        return None
    if event.task in state.tasks or not state.closed:  # An open run may list the task later.
        state.parked.pop(event.task, None)
        state.remember(event.task, event.memory.record)
        state.stale = True
    return event.memory


def _only_marked(old: Task, new: Task) -> bool:
    unmarked = replace(new, status=old.status, status_text=old.status_text, started=old.started)
    return unmarked == old and (new.status == old.status or new.status == "done")


def _forget(state: State, task: Task) -> None:
    record = state.records[task.id]
    state.remember(task.id, TaskReport(task.id, state.tasks[task.id].title))
    if record.commit and not record.earlier:
        state.notes.append(
            f'{task.id} was completed as "{task.title}" in {record.commit[:10]}; '
            "its title then changed, so it counts as new work."
        )


def _fail_to_list(state: State, event: events.Unlisted, at: float) -> None:
    invocation = state.invocation
    invocation.read_failures += 1
    invocation.read_due = event.until or at + backoff(
        min(state.policy.cooldown, 2), invocation.read_failures
    )
    too_late = invocation.read_due > (state.deadline or at + LONGEST_WAIT)
    if (
        invocation.read_failures >= (10 if event.until else 3)
        or too_late
        or not state.policy.patient
    ):
        reason = f"the backlog cannot be read: {event.reason}"
        state.stop = state.stop or Stopping("paused", 3, reason)


def _pick(state: State, task: Task) -> None:
    active = state.parked.pop(task.id, None)
    if active is None:
        active = ActiveTask(task, TaskReport(task.id, task.title))
        if reopened := state.records.get(task.id):
            active.carry = (f"{reopened.shelf}^", reopened.shelf) if reopened.shelf else None
            active.attempt = min(reopened.attempts + 1, state.policy.attempts)
            active.record.last_error = reopened.last_error
    active.task, active.record.outcome = task, "running"
    state.active_tasks[task.id] = active
    state.records[task.id] = active.record
    state.settled.discard(task.id)
    state.invocation.picked.add(task.id)
    state.stale = True
