"""This module starts a run on a backlog from the dashboard, and finds what its form can offer."""

import os
from pathlib import Path
from typing import Any

from treadle import settings
from treadle.commands import run as run_command
from treadle.commands.actions.common import Body, Reply, launch
from treadle.config import options
from treadle.config.option_table import OPTIONS
from treadle.core.errors import TreadleError
from treadle.core.profiles import RUN
from treadle.core.text import replace_undecodable
from treadle.sources import discover
from treadle.sources.trackers import is_tracker
from treadle.store.project import Project

_IN_THE_FORM = (
    *("commit", "gates", "prompt", "attempts", "workers", "budget", "deadline", "max_tasks"),
    *("branch", "mark", "allow_red", "yolo", "sandbox"),
)


class NewRun(Body):
    directory: str
    options: dict[str, Any]
    """These count as flags of `treadle run` in that directory, so they override treadle.toml."""


def _project_in(project: Project, directory: str) -> Project:
    path = project.cwd / os.path.expanduser(directory)
    if not (directory.strip() and os.path.isdir(path)):
        raise TreadleError(
            f'the directory "{directory}" does not exist', "Name a project's folder."
        )
    return Project(Path(path))


def start(project: Project, _: str, new: NewRun) -> Reply:
    project = _project_in(project, new.directory)
    given = options.check(new.options, lambda key: key)
    for key in given:
        if RUN not in OPTIONS[key].commands:
            raise TreadleError(f'a run has no option "{key}"')
    return launch(project, run_command.request(project, given))


def choices(project: Project, directory: str) -> Reply:
    """Return the backlogs that are found from a directory, and what is configured there."""
    project = _project_in(project, directory)
    merged = settings.merge(project, RUN, {})

    def from_directory(name: str) -> str:
        path = name if is_tracker(name) else os.path.relpath(project.root / name, project.cwd)
        return replace_undecodable(path)

    configured = {key: merged[key] for key in _IN_THE_FORM if key in merged}
    if "source" in merged:
        configured["source"] = from_directory(merged["source"])
    if "agents" in merged:
        configured["agents"] = list(map(str, merged["agents"]))
    backlogs = list(map(from_directory, discover(project.root)))
    return {"backlogs": backlogs, "configured": configured}
