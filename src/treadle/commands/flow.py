"""`treadle flow` runs a graph of skills on its own, with one prompt and no backlog.

The reader of flow files is imported only when it is needed, because it loads a YAML parser.
"""

import time

from msgspec import Struct
from msgspec.structs import replace

from treadle import settings
from treadle.config import options
from treadle.config.options import Options
from treadle.core import flow
from treadle.core.model import Task
from treadle.core.policy import Policy
from treadle.core.profiles import FLOW
from treadle.core.request import Request
from treadle.core.script import Script
from treadle.core.text import one_line, replace_undecodable
from treadle.runs import liveness, schedule
from treadle.store import lookup
from treadle.store.project import Project
from treadle.wiring import agents

DEFAULT_FILE = "skill-loop.yml"


class FlowFile(Struct, frozen=True):
    """These fields are the keys of `flow --check --json`."""

    script: Script
    warnings: list[str]


def _read(project: Project, name: str, entry: str | None, iterations: int | None) -> FlowFile:
    from treadle.config.skill_loop import load

    script, warnings = load(project.root / name, project.root, project.cwd, entry)
    if iterations and iterations > 0:
        script = replace(script, max_iterations=iterations)
    return FlowFile(script, warnings)


def check(project: Project, file: str, *, entry: str | None, iterations: int | None) -> FlowFile:
    """Read the file without running it. An agent that is not installed is only a warning."""
    flow_file = _read(project, settings.from_root(project, file), entry, iterations)
    missing = [f"{text}." for text in agents.missing_for(flow_file.script)]
    return FlowFile(flow_file.script, [*flow_file.warnings, *missing])


def request(
    project: Project, file: str, given: Options, *, entry: str | None, iterations: int | None
) -> Request:
    name = settings.from_root(project, file)
    flow_file = _read(project, name, entry, iterations)
    script = flow_file.script
    agents.require_installed_for(script)
    defaults: Options = options.defaults_of(FLOW) | {"idle_timeout": script.idle_timeout}
    chosen = defaults | options.applicable(options.read_file(project.root), FLOW) | given
    prompt = replace_undecodable(chosen.pop("prompt", ""))
    folder = (project.root / name).parent if script.routed else project.cwd
    policy = Policy(
        **chosen,
        source=name,
        flow=name,
        folder=settings.from_root(project, str(folder)),
        managed=False,
        pinned=("max_iterations",) if iterations and iterations > 0 else (),
        single_task=True,
        tasks=(Task(script.name, one_line(prompt) or "(no prompt)", prompt),),
        agents=(script.skills[script.entry].runtime.agent,),
        schedule=script.schedule,
    )
    due = schedule.next_on_schedule(policy, time.time())
    return Request(
        FLOW, policy, flow.standard(policy, script), due=due, notes=tuple(flow_file.warnings)
    )


def resumed_or_new(
    project: Project, request: Request, *, new: bool, entry: str | None
) -> tuple[Request, str]:
    """Decide whether an earlier run goes on. Return the request, and what to tell the user."""
    run = lookup.resumable(project, request.policy.source, request)
    if run is None or liveness.is_alive(project, run):
        return request, ""
    state = project.journal.replay(run.id)
    if new or (entry and state.flow.script and entry != state.flow.script.entry):
        return replace(request, anew=True), ""
    if state.unanswered():
        command = f'treadle runs resume {run.id} --prompt "ANSWER"'
        return (
            request,
            f"Run {run.id} waits for an answer: {command}\nTo start a new run, add --new.",
        )
    if state.active_tasks:
        return request, f"Resuming run {run.id}. To start a new run instead, add --new."
    return request, ""


def reloaded(project: Project, request: Request) -> Request:
    """Build a stored run's flow again, to take up what has changed in its files or in Treadle."""
    old, policy = request.flow.script, request.policy
    if old is None or not (project.root / policy.flow).exists():
        return replace(request, flow=flow.standard(policy, old))
    from treadle.config.skill_loop import load

    # Skills are looked for from the folder in which the flow works, not from the current one.
    script, _ = load(project.root / policy.flow, project.root, project.root / policy.folder)
    if old.entry in script.skills:
        script = replace(script, entry=old.entry)
    if "max_iterations" in policy.pinned:
        script = replace(script, max_iterations=old.max_iterations)
    if not policy.managed:
        policy = replace(policy, schedule=script.schedule)
    return replace(request, policy=policy, flow=flow.standard(policy, script))
