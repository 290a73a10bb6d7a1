"""Claude Code's Stop hook. It runs at the end of every turn, so it imports next to nothing."""

import json
import os
from pathlib import Path

from treadle.core.text import one_line
from treadle.notebook.cycle import MARKER

_REASON = """\
A grading cycle is still open: {task}
Finish the work and run `treadle grade submit`. If the task cannot be finished, was called off, or \
must wait for the user, run `treadle grade abandon`, which leaves the files as they are, and tell \
the user that the work is not graded."""


def answer(payload: bytes) -> dict[str, str] | None:
    """What to tell Claude Code, given what it sent. None lets it stop.

    `stop_hook_active` is ignored on purpose, or a second try would always get away. It cannot
    loop for ever: abandoning is always open, and Claude Code overrides a ninth idle block.
    """
    if os.environ.get("TREADLE_RUN_ID") or os.environ.get("LOOP_DISABLE") == "1":
        return None
    event = _event(payload)
    marker = _marker(os.environ.get("CLAUDE_PROJECT_DIR") or str(event.get("cwd") or "."))
    if marker is None or _awaits_verdict(event):
        return None
    task, _, rest = _text(marker).partition("\n")
    # An unattended run has its own maker. This session could only harm that cycle.
    if rest.startswith("run="):
        return None
    return {"decision": "block", "reason": _REASON.format(task=one_line(task, 400) or MARKER)}


def _event(payload: bytes) -> dict[str, object]:
    try:
        event = json.loads(payload)
    except (ValueError, RecursionError):
        return {}
    return event if isinstance(event, dict) else {}


def _marker(start: str) -> Path | None:
    """In `start`, or at the root of the repository that holds it."""
    try:
        here = Path(os.path.realpath(start))
    except (OSError, ValueError):
        return None
    root = next((up for up in (here, *here.parents) if os.path.exists(up / ".git")), here)
    return next(filter(os.path.isfile, (here / MARKER, root / MARKER)), None)


def _text(marker: Path) -> str:
    try:
        with marker.open("rb") as file:
            return file.read(1_000_000).decode(errors="replace")
    except OSError:
        return ""


def _awaits_verdict(event: dict[str, object]) -> bool:
    """A slow submit goes to the background. Its end wakes the agent, and the hook is asked anew."""
    tasks = event.get("background_tasks")
    return isinstance(tasks, list) and any(
        isinstance(task, dict)
        and task.get("status") == "running"
        and "treadle grade submit" in str(task.get("command"))
        for task in tasks
    )
