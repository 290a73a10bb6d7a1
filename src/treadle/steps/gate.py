"""The gate step: the run's gates and the task's own checks, run by Treadle."""

from collections.abc import Sequence

from msgspec.structs import replace

from treadle.core.events import Result
from treadle.core.records import GateResult
from treadle.core.text import tail
from treadle.steps.capture import capture, tidy
from treadle.steps.context import StepContext
from treadle.system.process import Exit, shell, supervise

TIMED_OUT = 124


def _run(context: StepContext, command: str) -> tuple[GateResult, Exit]:
    spec = context.spec("gate")
    context.say(f"$ {command}")
    with spec.log.open("a", encoding="utf-8") as log:
        log.write(f"$ {command}\n")
    ended = supervise(shell(command), spec)
    # A gate that we cut short may still exit 0 from its signal handler.
    code = TIMED_OUT if ended.cut else ended.code if ended.code >= 0 else 128 - ended.code
    return GateResult(command, code), ended


def describe(result: GateResult, ended: Exit) -> str:
    how = {"timeout": "ran past --timeout", "idle": "was idle past --idle-timeout"}
    return f"the gate `{result.command}` {how.get(ended.cut, f'exited {result.exit_code}')}"


def gate(context: StepContext) -> Result:
    if not context.commands:
        return context.result()
    results: dict[str, GateResult] = {}
    gaps, tree = {}, context.active.tree
    queue = list(context.commands)
    for place, command in enumerate(queue):
        outcome, ended = _run(context, command)
        results[command] = outcome
        if ended.cut == "halted":
            return context.result("halt")
        if outcome.exit_code and (
            command not in context.state.red_gates or command in context.task.verify
        ):
            return context.result(
                "crash" if ended.cut else "reject",
                describe(outcome, ended),
                detail=tail(ended.output),
                gates=tuple(results.values()),
                log=str(context.spec("gate").log),
                tree=tidy(context),
            )
        if outcome.exit_code:
            gaps[command] = f"{describe(outcome, ended)}; it has been red since the start."
        if 1 < len(context.commands) > place:
            before, tree = tree, capture(context).tree
            if _edited(context, before, tree):  # The gates before it checked other files.
                queue[len(context.commands) :] = context.commands[:place]
    tree = tidy(context)
    result = context.result(gates=tuple(results.values()), gaps=tuple(gaps.values()), tree=tree)
    if context.active.record.changed_files and not result.changed_files:
        return replace(result, signal="reject", reason="the gates undid its whole change")
    return result


def evidence(context: StepContext, commands: Sequence[str]) -> tuple[str, str]:
    """What `commands` print, whether or not they pass; and the task's tree after them."""
    runs = (_run(context, command) for command in commands if not context.services.stop_flag)
    told = [f"$ {r.command}\n{tail(ended.output)}\n[exit {r.exit_code}]" for r, ended in runs]
    return "\n\n".join(told), tidy(context)


def _edited(context: StepContext, before: str, after: str) -> bool:
    own = set(context.active.record.changed_files)
    return any(path in own for path in context.workspace.changes(before, after))


def trial(context: StepContext) -> Result:
    """Run the gates before any task. The result has the red ones, and how the first went wrong."""
    context.base = context.workspace.record_baseline()
    context.active.tree = context.base.tree
    red, detail = [], ""
    for command in context.policy.gates:
        result, ended = _run(context, command)
        if result.exit_code:
            red.append(result)
            detail = (
                detail or f"{describe(result, ended)} before any task\n{tail(ended.output, 15)}"
            )
            if not context.policy.allow_red or context.services.stop_flag:
                break
    # No agent has run, so a commit made meanwhile is the user's, and so is all else.
    if not context.policy.isolate and not context.workspace.head_has_moved(context.base):
        tidy(context)
    return context.result(gates=tuple(red), detail=detail)
