"""The steps of a flow. Each takes a task a little further and says how that went."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from treadle.core.errors import TreadleError
from treadle.core.events import Result
from treadle.core.flow import AGENT_KINDS, MAKER_KINDS, Kind
from treadle.core.state import State
from treadle.ports import WorktreePool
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
from treadle.steps.context import Services, StepContext
from treadle.steps.usage import usage

STEPS: dict[Kind, Callable[[StepContext], Result]] = {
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


def perform(services: Services, state: State, name: str) -> Result:
    """The step that the task `name` is at."""
    context = StepContext(services, state, state.active_tasks[name])
    kind = state.flow.steps[context.active.step].kind
    try:
        if services.worktree_pool and kind not in ("park", "report"):
            context = _at_its_bench(context, services.worktree_pool)
        result = _run(context, kind)
    except TreadleError as error:
        result = Result(
            "halt" if services.stop_flag and kind in ("begin", "rebase") else "pause", str(error)
        )
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        result = Result("pause", f"{place}{error.strerror or error}")
    notes = [context.about_task(note) for note in context.workspace.take_notes()]
    result = structs.replace(result, notes=(*result.notes, *notes), usage=usage(context, kind))
    services.secrets.read_env_files(
        context.workspace.root
    )  # An agent may have added a value there.
    # The machine knows a red gate by its command, which is masked only in what is shown.
    return services.secrets.masked(result, keep=("gates",))


def _run(context: StepContext, kind: Kind) -> Result:
    if kind in AGENT_KINDS and context.workspace.changed_during_wait(context.base):
        return Result("disturbed")
    result = STEPS[kind](context)
    if kind in MAKER_KINDS and result.signal != "halt":  # Parking saves a halted task's files.
        context.workspace.save_unversioned(context.base)
    if result.signal in ("crash", "limit") or (kind == "prepare" and context.active.due):
        context.workspace.snapshot_before_wait(context.base)
    return result


def _at_its_bench(context: StepContext, worktree_pool: WorktreePool) -> StepContext:
    task_worktree = worktree_pool.task_worktree(context.label, context.active, context.spec("gate"))
    root = (
        task_worktree.workspace.root
        if context.policy.engine == "temporal"
        else context.services.root
    )
    services = replace(
        context.services,
        workspace=task_worktree.workspace,
        root=root,
        source=task_worktree.source,
        listed=task_worktree.listed,
        env={**context.services.env, **task_worktree.env},
    )
    return StepContext(services, context.state, context.active)
