"""This module adds up what a run's agents cost, and notes what is missing from the sum."""

from treadle.core.active_task import ActiveTask
from treadle.core.results import Result, Usage
from treadle.core.state import State


def start_step(state: State, active: ActiveTask, *, calls_agent: bool) -> None:
    """Note that a step starts. If the previous step never ended, its cost is lost."""
    if active.cost_pending:
        _add(state, active, Usage(incomplete=True, uncounted=(lost_call(active),)))
    active.cost_pending = calls_agent


def finish_step(state: State, active: ActiveTask, result: Result) -> None:
    if result.usage:
        _add(state, active, result.usage)
    elif active.cost_pending and result.signal in ("halt", "pause"):
        # The engine has ended the step, as it does when a worker is gone.
        _add(state, active, Usage(incomplete=True))
    active.cost_pending = False


def lost_call(active: ActiveTask) -> str:
    return f"the call for task {active.task.id} that was running when Treadle died"


def warning(state: State, uncounted: str) -> str:
    text = f"The cost is incomplete: it leaves out {uncounted}."
    if state.policy.budget:
        text += " --budget cannot be enforced for that."
    return text


def _add(state: State, active: ActiveTask, usage: Usage) -> None:
    record, invocation = state.records[active.task.id], state.invocation
    record.input_tokens += usage.input_tokens
    record.output_tokens += usage.output_tokens
    if usage.cost_usd is not None:
        record.cost_usd = round((record.cost_usd or 0) + usage.cost_usd, 6)
        state.cost_usd = round((state.cost_usd or 0) + usage.cost_usd, 6)
        invocation.cost_usd = round(invocation.cost_usd + usage.cost_usd, 6)
    if usage.over_budget:
        invocation.over_budget = True
    if usage.estimated:
        record.cost_estimated = state.cost_estimated = True
    # Journals of the first release have tokens without a cost, and no flag that says so.
    if usage.incomplete or (usage.cost_usd is None and usage.input_tokens):
        record.cost_incomplete = state.cost_incomplete = True
    for missing in usage.uncounted:
        if missing not in state.uncounted:
            state.uncounted.append(missing)
