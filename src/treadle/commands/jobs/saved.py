"""This module creates, finds and changes saved jobs."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from treadle.commands.jobs import control
from treadle.config import loop
from treadle.config.option_table import OPTIONS
from treadle.config.options import check, defaults_of, refuse_without_effect, without_effect
from treadle.core.errors import TreadleError
from treadle.core.jobs import Job, split_items, update_items
from treadle.core.plan import closest_hint
from treadle.core.policy import Policy
from treadle.core.profiles import JOB
from treadle.core.text import one_line, replace_undecodable
from treadle.sources.limits import check_count
from treadle.store.project import Project
from treadle.wiring.agents import known_agent

Items = str | Sequence[str]
"""This is a text with one item on each line, or else the items' texts."""
_UNSET: tuple[object, ...] = (None, "", (), [])


def find(project: Project, name: str) -> Job:
    jobs = {job.name: job for job in project.journal.jobs()}
    if name not in jobs:
        raise TreadleError(
            f'there is no job "{name}"', f"{closest_hint(name, jobs)}See: treadle jobs ls"
        )
    return jobs[name]


def new_id(prefix: str) -> str:
    return f"{prefix}-{os.urandom(5).hex()}"


def add(
    project: Project, name: str, directory: str, items: Items, options: Mapping[str, Any]
) -> Job:
    """Save a new job. `options` has keys of treadle.toml."""
    empty = Job(new_id("todo"), "", "", {}, (), time.time())
    job = _changed(project, empty, name, directory, items, options)
    project.writable_journal().save_job(job)
    return job


def edit(
    project: Project,
    job: Job,
    *,
    name: str | None = None,
    directory: str | None = None,
    items: Items | None = None,
    options: Mapping[str, Any] | None = None,
) -> Job:
    """Change a job. An argument that is None changes nothing, and an option of None is removed."""
    control.require_stopped(project, job)
    changed = _changed(project, job, name, directory, items, options or {})
    if changed.directory != job.directory:
        changed = replace(changed, since=time.time())
    project.writable_journal().save_job(changed, replaces=job)
    return changed


def _changed(
    project: Project,
    job: Job,
    name: str | None,
    directory: str | None,
    items: Items | None,
    options: Mapping[str, Any],
) -> Job:
    if name is not None:
        if not name.strip() or one_line(name, 100) != name.strip():
            raise TreadleError("a job needs a name", "Give one line of up to 100 characters.")
        job = replace(job, name=name.strip())
    if directory is not None:
        path = project.cwd / os.path.expanduser(directory.replace("\0", ""))
        if (
            not directory.strip()
            or not os.path.isdir(path)
            or replace_undecodable(str(path)) != str(path)
        ):
            raise TreadleError(f'the directory "{directory}" does not exist', "Make it first.")
        job = replace(job, directory=str(path.resolve()))
    if items is not None:
        texts = split_items(items, job.items) if isinstance(items, str) else items
        lines = [replace_undecodable(text).strip() for text in texts if text.strip()]
        if not lines:
            raise TreadleError("a job needs at least one item", "Put one item on each line.")
        check_count(len(lines), "the list")
        job = replace(job, items=update_items(job.items, lines, lambda: new_id("item")))
    changed = replace(job, options=_merged(job.options, options))
    _check_options(changed, job, [key for key in options if key in changed.options])
    return changed


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    if new.get("runner") and new.get("agents"):
        raise TreadleError("both an agent and a runner are given", "Choose one of them.")
    kept = dict(old)
    for key, value in new.items():
        if key not in OPTIONS or JOB not in OPTIONS[key].commands:
            raise TreadleError(f'a job has no option "{key}"', "See: treadle jobs add --help")
        if value:
            for overridden in OPTIONS[key].overrides:
                kept.pop(overridden, None)
    return {key: value for key, value in {**kept, **new}.items() if value not in _UNSET}


def _check_options(job: Job, old: Job, given: list[str]) -> None:
    """Refuse what could never work. Whether an agent is installed matters only at the start."""
    policy = _policy(job)
    if not (policy.runner.strip() or policy.agents):
        raise TreadleError("a job needs a runner command or an agent", "Give --runner or --agent.")
    for choice in (*policy.agents, policy.verifier):
        if choice:
            known_agent(choice.name)
    refuse_without_effect(given, policy)
    already_without_effect = without_effect(old.options, _policy(old))
    for key, error in without_effect(job.options, policy).items():
        if key not in already_without_effect:
            raise TreadleError(
                f"the job's {error.message}",
                f"To remove that option too, add this to the same command: --unset {key}",
            )
    if "rubric" in given:
        loop.rubrics(Project(Path(job.directory)).root, {policy.rubric})


def _policy(job: Job) -> Policy:
    chosen = defaults_of(JOB) | check(job.options, lambda key: key)
    return Policy(**chosen, managed=chosen["commit"])
