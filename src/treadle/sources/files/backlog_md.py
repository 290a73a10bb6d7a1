"""This module knows the folders of the tool Backlog.md, whose config.yml names the statuses."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.ports import Mark
from treadle.sources.tasks.statuses import State, state_of_status
from treadle.sources.text.content import read_content
from treadle.sources.text.document import decode


class Board(NamedTuple):
    """A board is the folder of a Backlog.md project, with the statuses that it defines."""

    folder: Path
    states: Mapping[str, State]
    """This says what each status means, by its name in lower case."""
    words: dict[Mark, str]
    """These are the statuses to write for each mark."""


def find_board(path: Path) -> Board | None:
    """Return the board if `path` is the folder of one, or is the tasks/ inside such a folder."""
    folder = path.parent if path.name == "tasks" else path
    config = folder / "config.yml"
    if not (config.is_file() and (folder / "tasks").is_dir()):
        return None
    # PyYAML takes 15 ms to import.
    from treadle.sources.text import yaml_text

    try:
        roots = yaml_text.load(decode(read_content(config, config.name).raw, config.name))
    except TreadleError:
        return None
    if not roots or not {"project_name", "statuses"} & roots[0].members.keys():
        return None
    statuses = [status.text for status in roots[0].get("statuses").items if status.text]
    states = _states(statuses or ["To Do", "In Progress", "Done"])
    words: dict[Mark, str] = {}
    for status, state in states.items():
        if state != "held":
            words.setdefault(state, status)
    return Board(folder, {status.lower(): state for status, state in states.items()}, words)


def _states(statuses: list[str]) -> dict[str, State]:
    """Return what each of a board's columns means. Its position counts only for an unknown word.

    So a last column "Shipping" is done, but a last column "Wontfix" is not.
    """
    by_position: dict[str, State] = {statuses[-1]: "done"}
    by_position.setdefault(statuses[0], "open")
    if len(statuses) == 3:
        by_position.setdefault(statuses[1], "started")
    return {
        status: state_of_status(status) or by_position.get(status, "held") for status in statuses
    }


def includes(path: str) -> bool:
    """Tell whether the file at `path`, relative to the board's folder, is one of its tasks."""
    # The ids in archive/ get reused, and docs/ and decisions/ hold no tasks.
    return path.startswith(("tasks/", "completed/", "drafts/")) and path.lower().endswith(".md")
