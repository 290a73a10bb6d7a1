"""`treadle run` works through a whole backlog, and `treadle plan` shows how it would."""

from treadle import settings
from treadle.config.options import Options
from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.core.profiles import RUN
from treadle.core.records import PlanReport
from treadle.core.report import plan_report
from treadle.core.request import Request
from treadle.sources import discover
from treadle.store.project import Project
from treadle.wiring import backlog
from treadle.wiring.sources import source_for

_SHALLOW = "This is a shallow clone, so tasks that older commits finished may be shown as open."


def request(project: Project, given: Options, defaults: Options | None = None) -> Request:
    return settings.request(project, RUN, given, defaults=defaults, fixed={"try_gates_first": True})


def plan(project: Project, given: Options) -> PlanReport:
    """Return the plan of a run with these options. This needs no agent and no commit policy."""
    policy = Policy(**settings.merge(project, RUN, given))
    if not policy.source:
        backlogs = discover(project.root)
        hint = "Name a file or a folder."
        if backlogs:
            hint = f"For example: treadle plan {backlogs[0]}"
        raise TreadleError("no source is given, and treadle.toml names none", hint)
    source = source_for(project.root, policy)
    tasks = source.read()
    state = backlog.starting_state(project, source.name, tasks, policy)
    if state.plan.unfinished() and backlog.is_shallow(project):
        state.warnings += (_SHALLOW,)
    if warning := backlog.other_branch_warning(project, policy):
        state.warnings = (warning, *state.warnings)
    return plan_report(state, tasks.format)
