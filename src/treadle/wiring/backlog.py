"""A backlog as a run would find it."""

from contextlib import closing

from treadle.config.options import Options
from treadle.core.errors import TreadleError
from treadle.core.fold import apply
from treadle.core.model import Backlog
from treadle.core.plan import nearest
from treadle.core.policy import Policy
from treadle.core.records import PlanReport
from treadle.core.report import plan_report
from treadle.core.state import State
from treadle.core.text import inert, some
from treadle.ports import Source
from treadle.sources import discover
from treadle.steps.listing import History, listing
from treadle.store.project import Project
from treadle.system.stop_flag import StopFlag
from treadle.wiring import sources
from treadle.workspaces import shallow
from treadle.workspaces.repository import Repository

_PLANNING = ("source", "order", "only", "labels")
_SHALLOW = "This is a shallow clone, so tasks that older commits finished may be shown as open."


def source_for(project: Project, policy: Policy, stop_flag: StopFlag | None = None) -> Source:
    return sources.source_for(project.root, policy, stop_flag)


def candidates(project: Project) -> list[str]:
    """The backlogs to suggest, relative to the root."""
    return discover(project.root)


def history(project: Project, state: State, tip: str = "") -> History:
    """`tip` is the commit that holds what is done, if that is not HEAD."""
    name, commits = state.source_name, {}
    stored_outcomes = project.journal.stored_outcomes(project.tree, name)
    if state.policy.single_task:  # Only this run's own commit counts, and `retry --keep`.
        own = {record.commit for record in state.records.values() if record.commit}
        stored_outcomes = {
            key: memory
            for key, memory in stored_outcomes.items()
            if memory.record.outcome == "pending" or memory.record.commit in own
        }
    if project.in_git:
        repo = Repository.find(project.root)
        tip = tip or repo.head()
        commits = {} if state.policy.single_task else repo.finished_tasks(name, tip)
        # A commit-msg hook may have taken the trailers out.
        bare = {
            commit: inert(key)
            for key, memory in stored_outcomes.items()
            if (commit := memory.record.commit) and inert(key) not in commits
        }
        commits |= {bare[commit]: commit for commit in repo.reachable(bare, tip)}
        repo.git.close()
    return History(stored_outcomes, commits)


def survey(project: Project, name: str, found: Backlog, policy: Policy, tip: str = "") -> State:
    """The state in which a new run would pick its first task."""
    state = State("", policy, source_name=name)
    apply(state, listing(state, found, history(project, state, tip), first=True), 0)
    for wanted in policy.only:
        require_task(state, wanted)
    if policy.labels and not state.plan.selected:
        known = {label for task in state.tasks.values() for label in task.labels}
        raise TreadleError(
            f"no selected task in {name} has the label {' or '.join(policy.labels)}",
            f"{nearest(policy.labels[0], known)}Correct --label, or leave it out.",
        )
    return state


def require_history(project: Project, outlook: State, stop_flag: StopFlag, tip: str = "") -> None:
    """Refuse a shallow clone in which finished tasks would be done again."""
    policy, name = outlook.policy, outlook.source_name
    left = [
        outlook.tasks[task] for task in outlook.plan.unfinished() if task not in outlook.records
    ]
    if not (project.in_git and policy.managed and left) or policy.single_task:
        return
    with closing((repo := Repository.find(project.root)).git):
        if not (cut_off := shallow.boundary(repo, tip or repo.head())):
            return
        finished = shallow.finished_before(repo, cut_off, name, stop_flag)
    remedy = "Run: git fetch --unshallow"
    if done := [task.id for task in left if inert(task.key) in (finished or ())]:
        raise TreadleError(
            f"this is a shallow clone, and it lacks the commits that finished task {some(done)}",
            remedy,
        )
    # Marks are a record of their own, unless a task here was committed without one.
    unmarked = [task for task in outlook.records if outlook.tasks[task].status != "done"]
    if finished is None and (not policy.mark or _any_committed(outlook, unmarked)):
        raise TreadleError(
            f"this is a shallow clone, and no remote could tell which tasks of {name} are done",
            f"{remedy}. Or tick the finished tasks in the backlog, and pass --mark.",
        )


def _any_committed(state: State, names: list[str]) -> bool:
    return any(state.records[name].commit for name in names)


def require_task(state: State, name: str, advice: str = "") -> None:
    if name not in state.tasks:
        raise TreadleError(
            f'{state.source_name} has no task with the id "{name}"',
            f"{nearest(name, state.tasks)}`treadle plan` lists them.{advice}",
        )


def plan(project: Project, options: Options) -> PlanReport:
    if "source" not in options:
        names = candidates(project)
        hint = f"For example: treadle plan {names[0]}" if names else "Name a file or a folder."
        raise TreadleError("no source is given, and treadle.toml names none", hint)
    policy = Policy(**{key: options[key] for key in _PLANNING if key in options})
    source = source_for(project, policy)
    found = source.read()
    state = survey(project, source.name, found, policy)
    if project.in_git and state.plan.unfinished():
        with closing((repo := Repository.find(project.root)).git):
            if shallow.boundary(repo, repo.head()):
                state.warnings += (_SHALLOW,)
    return plan_report(state, found.format)
