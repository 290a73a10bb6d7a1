"""This module writes the marker file of an open grading cycle, and the verdicts of closed ones.

Both are kept in folders that git ignores.
"""

import re
import time
from pathlib import Path

from treadle.core.text import one_line, replace_undecodable

MARKER = ".loop/state/current-task"
JOURNAL = ".loop/journal"


def _make_ignored_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")


def open_cycle(root: Path, title: str, rubric: str, run_id: str = "") -> None:
    """Write the marker file. `run_id` is given when an unattended run does the work."""
    _make_ignored_folder((root / MARKER).parent)
    text = f"{one_line(title)} | rubric={rubric} | started={time.strftime('%Y-%m-%d')}\n"
    if run_id:
        text += f"run={run_id}\n"
    (root / MARKER).write_text(text, encoding="utf-8")


def close_cycle(root: Path) -> bool:
    """Remove the marker file, and return whether there was one."""
    was_open = (root / MARKER).exists()
    (root / MARKER).unlink(missing_ok=True)
    return was_open


def save_verdict(root: Path, title: str, text: str) -> str:
    """Save a verdict without overwriting a different one, and return its path from the root."""
    _make_ignored_folder(root / JOURNAL)
    slug = re.sub(r"[\W_]+", "-", one_line(title).lower())[:50].strip("-") or "task"
    stem = f"{JOURNAL}/{time.strftime('%Y-%m-%d')}-{slug}"
    data = replace_undecodable(text).encode()
    name, number = f"{stem}.md", 1
    while (root / name).exists() and (root / name).read_bytes() != data:
        number += 1
        name = f"{stem}-{number}.md"
    (root / name).write_bytes(data)
    return name
