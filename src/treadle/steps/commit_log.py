"""This module reads commit messages for the steps. What git cannot find is simply left out."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.system.git import Git

_TRAILERS = re.compile(r"^Treadle-Source:.*", re.MULTILINE | re.DOTALL)


class Commit(NamedTuple):
    id: str
    subject: str
    is_of_run: bool


def summaries(root: Path, commits: Sequence[str]) -> dict[str, str]:
    """Return the agent's summary from the message of each task's commit, by the full hash."""
    if not commits:
        return {}
    entries = _log(root, "--format=%H %b", "--no-walk", "--ignore-missing", *commits)
    bodies = (entry.partition(" ") for entry in entries)
    return {commit: _TRAILERS.sub("", body).strip() for commit, _, body in bodies}


def of_latest_run(root: Path, head: str, source_trailer: str) -> list[Commit]:
    """Return the commits up to `head`, from the one before those of the source's latest run."""

    def matching(text: str, *args: str) -> list[str]:
        return _log(root, "--first-parent", "--fixed-strings", f"--grep={text}", *args, head)

    newest = matching(source_trailer, "--format=%B", "--max-count=1")
    run_trailer = re.search(r"^Treadle-Run: \S+", "".join(newest), re.MULTILINE)
    if run_trailer is None:
        return []
    own = matching(run_trailer[0], "--format=%H")
    span = ("--ignore-missing", head, f"^{own[-1]}~2")
    entries = _log(root, "--first-parent", "--reverse", "--format=%H %s", *span)
    parts = (entry.partition(" ") for entry in entries)
    return [Commit(commit, subject, commit in own) for commit, _, subject in parts]


def _log(root: Path, *args: str) -> list[str]:
    options = ("-z", "--no-show-signature", "--encoding=UTF-8")
    return Git(root).run("log", *options, *args, "--", check=False).fields
