"""`treadle tick` is a run that does exactly one task, and halts at a failure."""

import os

from msgspec.structs import asdict

from treadle import prompts, settings
from treadle.config.options import Options
from treadle.core.profiles import TICK
from treadle.core.records import RunReport, TickReport
from treadle.core.request import Request
from treadle.core.state import State
from treadle.store.project import Project

SHORTEST_INTERVAL, LONGEST_INTERVAL = 60, 3600
DEFAULT_SOURCE = "TASKS.md"
_FIXED = {
    "order": "id",
    "max_tasks": 1,
    "on_failure": "halt",
    "cooldown": 0,
    "mark": True,
    "mark_started": True,
    "halt_on_old_failure": True,
    "task_may_veto_commit": True,
    "wait_for_limits": False,
}


def has_source(project: Project, given: Options) -> bool:
    is_named = "source" in settings.merge(project, TICK, given)
    return is_named or bool(_default_source(project))


def _default_source(project: Project) -> str:
    """Return the task list that Claude Code's variable names, or else TASKS.md, or nothing."""
    has_file = (project.root / DEFAULT_SOURCE).exists()
    if name := os.environ.get("CLAUDE_CODE_TASK_LIST_ID", "").strip():
        from treadle.sources.trackers.claude import list_folder  # Few ticks need it.

        # If there is neither, the error is to name the list.
        if list_folder(name).is_dir() or not has_file:
            return f"claude:{name}"
    return DEFAULT_SOURCE if has_file else ""


def request(project: Project, given: Options, interval: int | None) -> Request:
    """Return a tick's request. With an `interval`, the next tick starts that many seconds later."""
    instruction = settings.merge(project, TICK, given).get("prompt", "")
    fixed = {**_FIXED, "prompt": f"{prompts.render('tick')}\n{instruction}"}
    if interval is not None:
        fixed["repeat_after"] = min(max(interval, SHORTEST_INTERVAL), LONGEST_INTERVAL)
    defaults = {"source": _default_source(project) or DEFAULT_SOURCE}
    return settings.request(project, TICK, given, defaults=defaults, fixed=fixed)


def report(state: State, run: RunReport) -> TickReport:
    """Add to the report how soon the next tick is due, if another task is ready."""
    interval = None
    if run.exit_code == 0 and state.ready():
        interval = int(state.policy.repeat_after) or SHORTEST_INTERVAL
    return TickReport(**asdict(run), next_tick_seconds=interval)
