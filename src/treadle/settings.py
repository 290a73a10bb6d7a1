"""From options to a Policy and the adapters that it names."""

import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from treadle import guards
from treadle.agents import AGENTS
from treadle.config import loop
from treadle.config import options as config
from treadle.config.options import Options
from treadle.core.errors import TreadleError
from treadle.core.flow import standard
from treadle.core.policy import AgentChoice, Policy
from treadle.core.request import Request
from treadle.core.script import Script
from treadle.sources.trackers import tracker_of
from treadle.store.paths import network_file_system
from treadle.store.project import Project
from treadle.wiring.agents import known_agent as known_agent

# A flag also overrules the configured settings that contradict it.
_RIVALS = {
    "agents": ("runner", "flow"),
    "runner": ("agents", "flow"),
    "flow": ("runner",),
    "verifier": ("no_verifier",),
    "rubric": ("no_verifier",),
    "no_verifier": ("verifier", "rubric"),
}


def merge(project: Project, given: Options) -> Options:
    """Flags over treadle.toml over `.loop/config.json`. The source is then from the root."""
    own = config.read_file(project.root)
    configured = loop.read_file(project.root) | own
    for key in given:
        for rival in _RIVALS.get(key, ()):
            configured.pop(rival, None)
    merged = configured | given
    if (stray := {"temporal", "remote"} & given.keys()) and merged.get("engine") != "temporal":
        raise TreadleError(f"--{min(stray)} is for runs on Temporal", "Add --engine temporal.")
    pinned = {"attempts", "workers"} & (own | given).keys() | {"gates"} & given.keys()
    merged["pinned"] = tuple(sorted(pinned))
    for key in {"source", "flow"} & given.keys():
        merged[key] = rooted(project, given[key])
    # What treadle.toml names is meant from the root; otherwise work happens where the user stands.
    from_file = {"source", "gates", "runner"} & (configured.keys() - given.keys())
    here = project.cwd.relative_to(project.root).as_posix()
    merged["folder"] = "" if from_file or here == "." else here
    return merged


def rooted(project: Project, source: str) -> str:
    if config.is_tracker(source):
        return source
    path = Path(os.path.normpath(project.cwd / os.path.expanduser(source)))
    return str(path.relative_to(project.root) if path.is_relative_to(project.root) else path)


def missing(options: Options) -> list[str]:
    """Which of the two things that a run must be told are not known."""
    return [key for key in ("source", "commit") if key not in options]


def installed_agents() -> list[str]:
    return [name for name, agent in AGENTS.items() if shutil.which(agent.program)]


def request(project: Project, kind: str, options: Options) -> Request:
    if not options.get("flow"):
        return request_for(project, kind, policy_for_run(options))
    from treadle.commands import flow as flows

    if options.get("runner"):
        raise TreadleError("both a flow and a runner are given", "Choose --flow or --runner.")
    script, warnings = flows.read(project, options["flow"])
    if options.get("engine") != "temporal":
        flows.require_agents(script)
    if script.schedule:
        warnings.append(f"{options['flow']}: its schedule is kept only by treadle flow.")
    first = script.skills[script.entry].runtime.agent
    defaults = {"timeout": 0, "idle_timeout": script.idle_timeout}
    policy = policy_for_run(defaults | options | {"agents": (first,)})
    made = request_for(project, kind, policy, script)
    return replace(made, notes=(*made.notes, *warnings))


def request_for(
    project: Project, kind: str, policy: Policy, script: Script | None = None
) -> Request:
    if policy.engine == "temporal" and not (policy.temporal and policy.remote):
        raise TreadleError(
            "--engine temporal needs a server and a repository that the workers can reach",
            "Give --temporal HOST:PORT and --remote GIT_URL.",
        )
    if policy.isolate or policy.workers > 1 or policy.engine == "temporal":
        if not policy.commit:
            raise TreadleError(
                "work in a worktree reaches your branch only as a commit",
                "Pass --commit with --workers, --isolate and --engine temporal.",
            )
        policy = replace(policy, isolate=True)
    tracker = tracker_of(policy.source)
    policy = replace(
        policy,
        try_gates_first=kind == "run",
        resume_after_shutdown=kind == "job",
        workers_read_source=bool(tracker and tracker.reachable_by_workers),
    )
    if policy.managed:
        policy = _with_verifier(project, policy)
    if policy.writeback == "draft-pr" and not policy.commit:
        raise TreadleError("--writeback draft-pr needs a commit to offer", "Pass --commit.")
    return with_home_warning(project, Request(kind, policy, standard(policy, script)))


def with_home_warning(project: Project, request: Request) -> Request:
    """Add a warning to the request's notes, once, if the journal is not safe where it is."""
    if not (kind := network_file_system(project.home.path)):
        return request
    warning = (
        f"The state folder {project.home.path} is on a network file system ({kind}), where "
        "SQLite's write-ahead log can damage the journal. Set TREADLE_HOME to a local folder."
    )
    if warning in request.notes:
        return request
    return replace(request, notes=(*request.notes, warning))


def _with_verifier(project: Project, policy: Policy) -> Policy:
    """Rubrics are read here, once, so that no attempt can change what it is graded against."""
    if policy.no_verifier:
        if policy.verifier or policy.rubric:
            raise TreadleError("--no-verifier contradicts --verifier and --rubric", "Choose one.")
        return replace(policy, grading=False)
    judge = policy.verifier
    if judge:
        _require(judge, policy.engine)
    elif policy.runner:
        judge = next(map(AgentChoice, installed_agents()), None)
    if not (policy.grading or policy.verifier or policy.rubric or policy.rubric_globs):
        return replace(policy, verifier=judge)
    if policy.runner and not judge:
        raise TreadleError(
            "grading is on, but no coding agent is on PATH to be the verifier",
            "Install one, or pass --no-verifier.",
        )
    guards.matching(["any"], [glob for glob, _ in policy.rubric_globs])  # Raises on a bad one.
    names = {policy.rubric} if policy.rubric else {name for _, name in policy.rubric_globs}
    learns = loop.is_present(project.root) or (project.root / ".loop/memory/INDEX.md").exists()
    rubrics = loop.rubrics(project.root, names)
    return replace(policy, verifier=judge, grading=True, rubrics=rubrics, write_lessons=learns)


def policy_for_run(options: Options) -> Policy:
    if lacking := missing(options):
        names = {"source": "a source", "commit": "a commit policy (--commit or --no-commit)"}
        raise TreadleError(
            f"the run needs {' and '.join(names[key] for key in lacking)}",
            "For example: treadle run TODO.md --commit. `treadle init` saves both.",
        )
    guards.protected(["any"], options.get("protect", ()))  # Raises on a malformed glob.
    if options.get("runner"):
        if options.get("agents"):
            raise TreadleError(
                "both an agent and a runner are given", "Choose --agent or --runner."
            )
        return Policy(**{"idle_timeout": 0, **options})
    agents = options.get("agents") or tuple(map(AgentChoice, installed_agents()[:1]))
    if not agents and options.get("engine") == "temporal":
        agents = (AgentChoice(next(iter(AGENTS))),)
    if not agents:
        raise TreadleError(
            f"no coding agent is on PATH (looked for {', '.join(AGENTS)})",
            "Install one, or give a command with --runner. `treadle demo` needs neither.",
        )
    for name in options.get("agent_args", ()):
        known_agent(name)
    for choice in agents:
        _require(choice, options.get("engine"))
    return Policy(**{**options, "agents": agents})


def _require(choice: AgentChoice, engine: str | None) -> None:
    """On Temporal it is the workers that need the program."""
    if engine == "temporal":
        known_agent(choice.name)
    else:
        require_installed(choice)


def require_installed(choice: AgentChoice) -> None:
    if not shutil.which(program := known_agent(choice.name).program):
        raise TreadleError(f"{program} is not on PATH", "Install it, or choose another agent.")
