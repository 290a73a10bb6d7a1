"""A flow file as a request: on its own, or as the way in which a backlog's tasks are worked."""

import shutil
import time

from msgspec import Struct
from msgspec.structs import replace

from treadle import settings
from treadle.config import options as config
from treadle.config.options import Options
from treadle.config.skill_loop import load
from treadle.core import flow
from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.policy import Policy
from treadle.core.request import Request
from treadle.core.script import Script
from treadle.core.text import one_line, valid
from treadle.engines.local import session as running
from treadle.runs import schedule as repeating
from treadle.store.project import Project

DEFAULT_FILE = "skill-loop.yml"
# The rest of treadle.toml is about backlogs.
_CONFIGURED = ("agent_args", "yolo", "timeout", "budget", "deadline", "cooldown", "notify")


class Findings(Struct, frozen=True):
    script: Script
    warnings: list[str]


def read(
    project: Project, name: str, entry: str | None = None, iterations: int | None = None
) -> tuple[Script, list[str]]:
    """`name` is from the root. Also returns the warnings."""
    script, warnings = load(project.root / name, project.root, project.cwd, entry)
    if iterations and iterations > 0:
        script = replace(script, max_iterations=iterations)
    return script, warnings


def _missing_agents(script: Script) -> list[str]:
    """Of those that the skills that can be reached need."""
    users: dict[str, str] = {}
    for skill in (script.skills[name] for name in script.reachable()):
        users.setdefault(skill.runtime.agent.name, f'the skill "{skill.name}"')
        if script.router and len(skill.branches) > 1:
            users.setdefault(script.router.agent.name, "the router")
    programs = {settings.known_agent(name).program: user for name, user in users.items()}
    return [
        f"{user} needs the program `{program}`, which is not on PATH"
        for program, user in programs.items()
        if not shutil.which(program)
    ]


def require_agents(script: Script) -> None:
    if missing := _missing_agents(script):
        raise TreadleError("; ".join(missing), "Install it, or change the flow's runtime.")


def check(project: Project, file: str, *, entry: str | None, iterations: int | None) -> Findings:
    script, warnings = read(project, settings.rooted(project, file), entry, iterations)
    return Findings(script, [*warnings, *(f"{text}." for text in _missing_agents(script))])


def request(
    project: Project, file: str, given: Options, *, entry: str | None, iterations: int | None
) -> Request:
    name = settings.rooted(project, file)
    script, warnings = read(project, name, entry, iterations)
    require_agents(script)
    configured = config.read_file(project.root)
    chosen = {key: configured[key] for key in _CONFIGURED if key in configured} | given
    prompt = valid(chosen.pop("prompt", ""))
    folder = (project.root / name).parent if script.routed else project.cwd
    defaults: Options = {"timeout": 0, "idle_timeout": script.idle_timeout, "attempts": 1}
    policy = Policy(
        **(defaults | chosen),
        source=name,
        flow=name,
        folder=settings.rooted(project, str(folder)),
        managed=False,
        pinned=("max_iterations",) if iterations and iterations > 0 else (),
        single_task=True,
        tasks=(Task(script.name, one_line(prompt) or "(no prompt)", prompt),),
        agents=(script.skills[script.entry].runtime.agent,),
        schedule=script.schedule,
    )
    due = repeating.next_tick(policy, time.time())
    return Request("flow", policy, flow.standard(policy, script), due=due, notes=tuple(warnings))


def continued(
    project: Project, request: Request, *, new: bool, entry: str | None
) -> tuple[Request, str]:
    """Decides whether an earlier run goes on. Also returns what to tell the user of that."""
    run = running.resumable(project, request.policy.source, request)
    if run is None or project.is_alive(run):
        return request, ""
    state = project.journal.replay(run.id)
    if new or (entry and state.flow.script and entry != state.flow.script.entry):
        return replace(request, anew=True), ""
    if bool(state.unanswered()):
        answer = f'treadle runs resume {run.id} --prompt "ANSWER"'
        return request, f"Run {run.id} waits for an answer: {answer}\nTo start afresh, add --new."
    return request, f"Resuming run {run.id}. To start afresh instead: --new" * bool(
        state.active_tasks
    )


def reloaded(project: Project, request: Request) -> Request:
    """A flow that is resumed, or due again, takes up what has changed in its file and skills."""
    was = request.flow.script
    if was is None or not (project.root / request.policy.flow).exists():
        return request
    # Skills are looked for from where the flow works, not from where the user now stands.
    path, folder = project.root / request.policy.flow, project.root / request.policy.folder
    script, _ = load(path, project.root, folder)
    entry = was.entry if was.entry in script.skills else script.entry
    script = replace(
        script,
        entry=entry,
        max_iterations=(
            was if "max_iterations" in request.policy.pinned else script
        ).max_iterations,
    )
    policy = request.policy
    if not policy.managed:
        policy = replace(policy, schedule=script.schedule)
    return replace(request, policy=policy, flow=flow.standard(policy, script))
