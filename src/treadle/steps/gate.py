"""The gate step runs the run's gates and the task's own checks, whatever the agent has claimed."""

from collections.abc import Sequence

from treadle.core.records import GateResult
from treadle.core.results import GateResults, RedGate, Result, Signal
from treadle.core.text import tail
from treadle.steps.capture import capture, capture_after_checks
from treadle.steps.context import StepContext
from treadle.system.process import Exit, shell, supervise

TIMED_OUT = 124


def run_gates(context: StepContext) -> Result:
    """Run each check in turn, up to the first failure that counts."""
    checks = context.checks
    if not checks:
        return context.result()
    results: dict[str, GateResult] = {}
    still_red: dict[str, str] = {}
    tree, queue = context.active.tree, list(checks)
    for position, command in enumerate(queue):  # The queue may grow while it is read.
        result, ended = _run_gate(context, command)
        results[command] = result
        if ended.end_reason == "halted":
            return context.result("halt")
        if result.exit_code and _must_pass(context, command):
            context.facts.append(GateResults(tuple(results.values())))
            context.has_log, context.new_tree = True, capture_after_checks(context)
            signal: Signal = "crash" if ended.end_reason else "reject"
            return context.result(signal, _describe(result, ended), detail=tail(ended.output))
        if result.exit_code:
            still_red[command] = f"{_describe(result, ended)}; it has been red since the start."
        else:
            still_red.pop(command, None)
        if len(checks) > 1 and position < len(checks):
            before, tree = tree, capture(context).tree
            if _edits_task_files(context, before, tree):
                # The earlier gates saw other files, as before a formatter, so they run once more.
                queue[len(checks) :] = checks[:position]

    context.facts.append(GateResults(tuple(results.values())))
    context.gaps += still_red.values()
    context.new_tree = capture_after_checks(context)
    if context.record.changed_files and not context.changed_files(context.new_tree):
        return context.result("reject", "the gates undid the task's whole change")
    return context.result()


def _must_pass(context: StepContext, command: str) -> bool:
    return command not in context.state.red_gates or command in context.task.verify


def _edits_task_files(context: StepContext, before: str, after: str) -> bool:
    edited = context.snapshots.changes(before, after)
    return not set(context.record.changed_files).isdisjoint(edited)


def try_gates(context: StepContext) -> Result:
    """Run the gates before any task, and report each red one."""
    context.base = context.snapshots.record_baseline()
    # No event records this step, so it works on a throwaway state, which it may change.
    context.active.tree = context.base.tree
    for position, command in enumerate(context.policy.gates):
        result, ended = _run_gate(context, command)
        if result.exit_code:
            description = f"{_describe(result, ended)} before any task\n{tail(ended.output, 15)}"
            context.facts.append(RedGate(position, description.strip()))
            if not context.policy.allow_red or context.services.stop_flag:
                break
    # No agent has run yet. If HEAD has moved, the user is at work, so nothing is undone.
    if not context.policy.isolate and not context.snapshots.head_has_moved(context.base):
        capture_after_checks(context)
    return context.result()


def output_of(context: StepContext, commands: Sequence[str]) -> str:
    """Run the commands, and return what they print, whether or not they pass."""
    sections = []
    for command in commands:
        if context.services.stop_flag:
            break
        result, ended = _run_gate(context, command)
        sections.append(f"$ {command}\n{tail(ended.output)}\n[exit {result.exit_code}]")
    return "\n\n".join(sections)


def _run_gate(context: StepContext, command: str) -> tuple[GateResult, Exit]:
    context.show_activity(f"$ {command}")
    with context.log_file.open("a", encoding="utf-8") as log:
        log.write(f"$ {command}\n")
    ended = supervise(shell(command), context.process_spec("gate"))
    if ended.end_reason:  # A gate that Treadle ends may still exit 0 from its signal handler.
        exit_code = TIMED_OUT
    elif ended.code < 0:
        exit_code = 128 - ended.code  # A shell reports a signal in the same way.
    else:
        exit_code = ended.code
    return GateResult(command, exit_code), ended


def _describe(result: GateResult, ended: Exit) -> str:
    if ended.end_reason == "timeout":
        return f"the gate `{result.command}` ran past --timeout"
    if ended.end_reason == "idle":
        return f"the gate `{result.command}` was idle past --idle-timeout"
    return f"the gate `{result.command}` exited {result.exit_code}"
