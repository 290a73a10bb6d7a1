"""Backlog.md: a folder of tasks whose config.yml names the statuses."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.ports import Mark
from treadle.sources.tasks.statuses import State, state_of_status
from treadle.sources.text.content import read_content
from treadle.sources.text.document import decode


class Board(NamedTuple):
    folder: Path
    states: Mapping[str, State]
    """What each of its statuses means, by its name in lower case."""
    words: dict[Mark, str]


def find(path: Path) -> Board | None:
    """The board that `path` is, or whose tasks/ it is."""
    folder = path.parent if path.name == "tasks" else path
    config = folder / "config.yml"
    if not (config.is_file() and (folder / "tasks").is_dir()):
        return None
    from treadle.sources.text import yaml_text

    try:
        roots = yaml_text.load(decode(read_content(config, config.name).raw, config.name))
    except TreadleError:
        return None
    if not roots or not {"project_name", "statuses"} & roots[0].members.keys():
        return None
    names = [name.text for name in roots[0].get("statuses").items if name.text]
    names = names or ["To Do", "In Progress", "Done"]
    # A word that says what it means keeps that meaning: a last column "Wontfix" is not done.
    states = {name: state_of_status(name) for name in names}
    states[names[-1]] = states[names[-1]] or "done"
    states[names[0]] = states[names[0]] or "open"
    if len(names) == 3:
        states[names[1]] = states[names[1]] or "started"
    words: dict[Mark, str] = {}
    for name, meant in states.items():
        if meant and meant != "held":
            words.setdefault(meant, name)
    return Board(folder, {name.lower(): meant or "held" for name, meant in states.items()}, words)


def includes(path: str) -> bool:
    """archive/ is left out because its ids are reused; docs/ and decisions/ hold no tasks."""
    return path.startswith(("tasks/", "completed/", "drafts/")) and path.lower().endswith(".md")
