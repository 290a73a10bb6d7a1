"""One task per call: the settings that make a run a tick."""

from msgspec.structs import asdict

from treadle import prompts, settings
from treadle.config.options import Options
from treadle.core.records import RunReport, TickReport
from treadle.core.request import Request
from treadle.core.state import State
from treadle.store.project import Project

SHORTEST_GAP, LONGEST_GAP = 60, 3600
DEFAULT_SOURCE = "TASKS.md"
FIXED = {
    "order": "id",
    "max_tasks": 1,
    "on_failure": "halt",
    "mark": True,
    "mark_started": True,
    "halt_on_old_failure": True,
    "task_may_veto_commit": True,
    "wait_for_limits": False,
    "cooldown": 0,
    "workers": 1,
    "isolate": False,
    "engine": "local",
}


def request(project: Project, options: Options, reschedule: int | None) -> Request:
    instruction = f"{prompts.render('tick')}\n{options.get('prompt', '')}"
    gap = 0 if reschedule is None else min(max(reschedule, SHORTEST_GAP), LONGEST_GAP)
    chosen = {"commit": True, "attempts": 1, **options, **FIXED}
    return settings.request(project, "tick", chosen | {"prompt": instruction, "repeat_after": gap})


def report(state: State, run: RunReport) -> TickReport:
    more = run.exit_code == 0 and state.ready()
    gap = int(state.policy.repeat_after) or SHORTEST_GAP
    return TickReport(**asdict(run), next_tick_seconds=gap if more else None)
