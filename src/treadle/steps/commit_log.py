"""This module reads commit messages for a prompt. What git cannot find is simply left out."""

import re
from collections.abc import Sequence
from pathlib import Path

from treadle.system.git import Git

MOST_SUBJECTS = 8
_TRAILERS = re.compile(r"^Treadle-Source:.*", re.MULTILINE | re.DOTALL)


def recent_subjects(root: Path) -> list[str]:
    return _log(root, "--format=%s", "--no-merges", f"--max-count={MOST_SUBJECTS}", "HEAD")


def summaries(root: Path, commits: Sequence[str]) -> dict[str, str]:
    """Return the agent's summary from the message of each task's commit, by the full hash."""
    if not commits:
        return {}
    entries = _log(root, "--format=%H %b", "--no-walk", "--ignore-missing", *commits)
    bodies = (entry.partition(" ") for entry in entries)
    return {commit: _TRAILERS.sub("", body).strip() for commit, _, body in bodies}


def _log(root: Path, *args: str) -> list[str]:
    options = ("-z", "--no-show-signature", "--encoding=UTF-8")
    return Git(root).run("log", *options, *args, "--", check=False).fields
