"""The gate step: the run's gates and the task's own checks, run by Treadle."""

from collections.abc import Sequence

from msgspec.structs import replace

from treadle.core.events import Result
from treadle.core.records import GateResult
from treadle.core.text import tail
from treadle.steps.capture import capture, tidy
from treadle.steps.context import Turn
from treadle.system.process import Exit, shell, supervise

TIMED_OUT = 124


def _run(turn: Turn, command: str) -> tuple[GateResult, Exit]:
    scope = turn.scope("gate")
    turn.say(f"$ {command}")
    with scope.log.open("a", encoding="utf-8") as log:
        log.write(f"$ {command}\n")
    ended = supervise(shell(command), scope)
    # A gate that we cut short may still exit 0 from its signal handler.
    code = TIMED_OUT if ended.cut else ended.code if ended.code >= 0 else 128 - ended.code
    return GateResult(command, code), ended


def describe(result: GateResult, ended: Exit) -> str:
    how = {"timeout": "ran past --timeout", "idle": "was idle past --idle-timeout"}
    return f"the gate `{result.command}` {how.get(ended.cut, f'exited {result.exit_code}')}"


def gate(turn: Turn) -> Result:
    if not turn.commands:
        return turn.result()
    results: dict[str, GateResult] = {}
    gaps, tree = {}, turn.flight.tree
    queue = list(turn.commands)
    for place, command in enumerate(queue):
        outcome, ended = _run(turn, command)
        results[command] = outcome
        if ended.cut == "halted":
            return turn.result("halt")
        if outcome.exit_code and (
            command not in turn.state.red_gates or command in turn.task.verify
        ):
            return turn.result(
                "crash" if ended.cut else "reject",
                describe(outcome, ended),
                detail=tail(ended.output),
                gates=tuple(results.values()),
                log=str(turn.scope("gate").log),
                tree=tidy(turn),
            )
        if outcome.exit_code:
            gaps[command] = f"{describe(outcome, ended)}; it has been red since the start."
        if 1 < len(turn.commands) > place:
            before, tree = tree, capture(turn).tree
            if _edited(turn, before, tree):  # The gates before it checked other files.
                queue[len(turn.commands) :] = turn.commands[:place]
    tree = tidy(turn)
    result = turn.result(gates=tuple(results.values()), gaps=tuple(gaps.values()), tree=tree)
    if turn.flight.record.changed_files and not result.changed_files:
        return replace(result, signal="reject", reason="the gates undid its whole change")
    return result


def evidence(turn: Turn, commands: Sequence[str]) -> tuple[str, str]:
    """What `commands` print, whether or not they pass; and the task's tree after them."""
    runs = (_run(turn, command) for command in commands if not turn.kit.halt)
    told = [f"$ {r.command}\n{tail(ended.output)}\n[exit {r.exit_code}]" for r, ended in runs]
    return "\n\n".join(told), tidy(turn)


def _edited(turn: Turn, before: str, after: str) -> bool:
    own = set(turn.flight.record.changed_files)
    return any(path in own for path in turn.workspace.changes(before, after))


def trial(turn: Turn) -> Result:
    """Run the gates before any task. The result has the red ones, and how the first went wrong."""
    turn.base = turn.workspace.begin()
    turn.flight.tree = turn.base.tree
    red, detail = [], ""
    for command in turn.policy.gates:
        result, ended = _run(turn, command)
        if result.exit_code:
            red.append(result)
            detail = (
                detail or f"{describe(result, ended)} before any task\n{tail(ended.output, 15)}"
            )
            if not turn.policy.allow_red or turn.kit.halt:
                break
    # No agent has run, so a commit made meanwhile is the user's, and so is all else.
    if not turn.policy.isolate and not turn.workspace.has_moved(turn.base):
        tidy(turn)
    return turn.result(gates=tuple(red), detail=detail)
