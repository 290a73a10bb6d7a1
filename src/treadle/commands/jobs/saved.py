"""Making, finding and changing jobs."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from treadle.config.options import check
from treadle.core.errors import TreadleError
from treadle.core.jobs import Job, relisted
from treadle.core.plan import nearest
from treadle.core.text import one_line, valid
from treadle.sources.limits import check_count
from treadle.store.project import Project

OPTIONS = (
    *("runner", "agents", "agent_args", "prompt", "yolo", "gates", "allow_red", "attempts"),
    *("cooldown", "timeout", "idle_timeout", "budget", "deadline", "notify"),
    *(
        "commit",
        "branch",
        "commit_message",
        "protect",
        "guard",
        "verifier",
        "no_verifier",
        "rubric",
    ),
)


def find(project: Project, name: str) -> Job:
    jobs = {job.name: job for job in project.journal.jobs()}
    if name not in jobs:
        raise TreadleError(
            f'there is no job "{name}"', f"{nearest(name, jobs)}See: treadle jobs ls"
        )
    return jobs[name]


def new_id(kind: str) -> str:
    return f"{kind}-{os.urandom(5).hex()}"


def add(project: Project, name: str, directory: str, items: str, options: Mapping[str, Any]) -> Job:
    """`items` has one a line. `options` are keys of treadle.toml, from OPTIONS."""
    job = _changed(
        project, Job(new_id("todo"), "", "", {}, (), time.time()), name, directory, items, options
    )
    project.writable_journal().save_job(job)
    return job


def edit(
    project: Project,
    job: Job,
    *,
    name: str | None = None,
    directory: str | None = None,
    items: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Job:
    """What is None stays as it is; an option whose value is None is removed."""
    from treadle.commands.jobs import control

    control.settle(project, job)
    changed = _changed(project, job, name, directory, items, options or {})
    if changed.directory != job.directory:
        changed = replace(changed, since=time.time())
    project.writable_journal().save_job(changed, was=job)
    return changed


def _changed(
    project: Project,
    job: Job,
    name: str | None,
    directory: str | None,
    items: str | None,
    options: Mapping[str, Any],
) -> Job:
    if name is not None:
        if not name.strip() or one_line(name, 100) != name.strip():
            raise TreadleError("a job needs a name", "Give one line of up to 100 characters.")
        job = replace(job, name=name.strip())
    if directory is not None:
        path = project.cwd / os.path.expanduser(directory.replace("\0", ""))
        if not directory.strip() or not os.path.isdir(path) or valid(str(path)) != str(path):
            raise TreadleError(f'the directory "{directory}" does not exist', "Make it first.")
        job = replace(job, directory=str(Path(path).resolve()))
    if items is not None:
        lines = [
            text for line in valid(items).replace("\r", "\n").split("\n") if (text := line.strip())
        ]
        if not lines:
            raise TreadleError("a job needs at least one item", "Give them one a line.")
        check_count(len(lines), "the list")
        job = replace(job, items=relisted(job.items, lines, lambda: new_id("item")))
    return replace(job, options=_merged(job.options, options))


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    for key in new.keys() - set(OPTIONS):
        raise TreadleError(f'a job has no option "{key}"', "See: treadle jobs add --help")
    if new.get("runner") and new.get("agents"):
        raise TreadleError("both an agent and a runner are given", "Choose one of them.")
    rivals = {"agents": "runner", "runner": "agents"}
    dropped = {rivals[key]: None for key in rivals if new.get(key)}
    merged = {key: v for key, v in {**old, **new, **dropped}.items() if v not in (None, "", (), [])}
    checked = check(merged, lambda key: key)
    if not (checked.get("runner", "").strip() or checked.get("agents")):
        raise TreadleError("a job needs a runner command or an agent", "Give --runner or --agent.")
    if "agents" in checked:
        from treadle.settings import known_agent

        for choice in checked["agents"]:
            known_agent(choice.name)
    return merged
