"""The steps of a flow. Each takes a task a little further and says how that went."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from treadle.core.errors import TreadleError
from treadle.core.events import Result
from treadle.core.flow import AGENT_KINDS, MAKER_KINDS, Kind
from treadle.core.state import State
from treadle.ports import Workshop
from treadle.steps import (
    commit,
    gate,
    guard,
    landing,
    person,
    shelf,
    skill,
    verify,
    work,
    writeback,
)
from treadle.steps import lessons as memory
from treadle.steps.context import Equipment, Turn
from treadle.steps.usage import usage

STEPS: dict[Kind, Callable[[Turn], Result]] = {
    "trial": gate.trial,
    "begin": shelf.begin,
    "prepare": shelf.prepare,
    "work": work.work,
    "handoff": person.handoff,
    "skill": skill.skill,
    "route": skill.route,
    "await": skill.wait_for_person,
    "guard": guard.guard,
    "vouch": verify.vouch,
    "verify": verify.verify,
    "gate": gate.gate,
    "escalate": person.escalate,
    "rebase": landing.rebase,
    "regate": landing.regate,
    "commit": commit.commit,
    "report": commit.report,
    "remember": memory.remember,
    "writeback": writeback.writeback,
    "distill": memory.distill,
    "shelve": shelf.shelve,
    "park": shelf.park,
}


def perform(kit: Equipment, state: State, name: str) -> Result:
    """The step that the task `name` is at."""
    turn = Turn(kit, state, state.flights[name])
    kind = state.flow.steps[turn.flight.step].kind
    try:
        if kit.workshop and kind not in ("park", "report"):
            turn = _at_its_bench(turn, kit.workshop)
        result = _run(turn, kind)
    except TreadleError as error:
        result = Result("halt" if kit.halt and kind in ("begin", "rebase") else "pause", str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        result = Result("pause", f"{place}{error.strerror or error}")
    notes = [turn.about_task(note) for note in turn.workspace.take_notes()]
    result = structs.replace(result, notes=(*result.notes, *notes), usage=usage(turn, kind))
    kit.secrets.read_env_files(turn.workspace.root)  # An agent may have added a value there.
    # The machine knows a red gate by its command, which is masked only in what is shown.
    return kit.secrets.masked(result, keep=("gates",))


def _run(turn: Turn, kind: Kind) -> Result:
    if kind in AGENT_KINDS and turn.workspace.disturbed(turn.base):
        return Result("disturbed")
    result = STEPS[kind](turn)
    if kind in MAKER_KINDS and result.signal != "halt":  # Parking saves a halted task's files.
        turn.workspace.save_unversioned(turn.base)
    if result.signal in ("crash", "limit") or (kind == "prepare" and turn.flight.due):
        turn.workspace.rest(turn.base)
    return result


def _at_its_bench(turn: Turn, workshop: Workshop) -> Turn:
    bench = workshop.bench(turn.label, turn.flight, turn.scope("gate"))
    root = bench.workspace.root if turn.policy.engine == "temporal" else turn.kit.root
    kit = replace(
        turn.kit,
        workspace=bench.workspace,
        root=root,
        source=bench.source,
        listed=bench.listed,
        env={**turn.kit.env, **bench.env},
    )
    return Turn(kit, turn.state, turn.flight)
