"""This is Claude Code's Stop hook, which keeps the agent working while a grading cycle is open.

It runs at the end of every turn, so it imports as little as possible.
"""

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
    """Return the reply to Claude Code's event, or None to let the agent stop.

    `stop_hook_active` is ignored on purpose, or the agent's second try to stop would always
    succeed. This cannot loop for ever: the agent can always abandon the cycle, and Claude Code
    overrides the ninth block in a row without progress.
    """
    if os.environ.get("TREADLE_RUN_ID") or os.environ.get("LOOP_DISABLE") == "1":
        return None
    event = _parse_event(payload)
    marker = _find_marker(os.environ.get("CLAUDE_PROJECT_DIR") or str(event.get("cwd") or "."))
    if marker is None or _awaits_verdict(event):
        return None
    task, _, rest = _read_marker(marker).partition("\n")
    # An unattended run opened this cycle and has its own agent. This session must not interfere.
    if rest.startswith("run="):
        return None
    return {"decision": "block", "reason": _REASON.format(task=one_line(task, 400) or MARKER)}


def _parse_event(payload: bytes) -> dict[str, object]:
    try:
        event = json.loads(payload)
    except (ValueError, RecursionError):
        return {}
    return event if isinstance(event, dict) else {}


def _find_marker(start: str) -> Path | None:
    """Return the cycle's marker file in `start`, or at the root of the repository that holds it."""
    try:
        folder = Path(os.path.realpath(start))
    except (OSError, ValueError):
        return None
    root = next(
        (parent for parent in (folder, *folder.parents) if os.path.exists(parent / ".git")), folder
    )
    return next(filter(os.path.isfile, (folder / MARKER, root / MARKER)), None)


def _read_marker(marker: Path) -> str:
    try:
        with marker.open("rb") as file:
            return file.read(1_000_000).decode(errors="replace")
    except OSError:
        return ""


def _awaits_verdict(event: dict[str, object]) -> bool:
    """Tell whether `treadle grade submit` is still running in the background.

    When it ends, Claude Code wakes the agent and later calls the hook again.
    """
    tasks = event.get("background_tasks")
    return isinstance(tasks, list) and any(
        isinstance(task, dict)
        and task.get("status") == "running"
        and "treadle grade submit" in str(task.get("command"))
        for task in tasks
    )
