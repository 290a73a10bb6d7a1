"""This module starts a process that outlives Treadle and its terminal."""

import shutil
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from treadle.core.errors import TreadleError


class DetachedProcess:
    """This runs a command in a session of its own, and writes its stderr to the file `errors`."""

    def __init__(self, argv: Sequence[str], errors: Path) -> None:
        with errors.open("wb") as stderr:
            self._child = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                start_new_session=True,
            )
        # Reap the child, so that a long-lived caller such as the dashboard is left no zombie.
        threading.Thread(target=self._child.wait, daemon=True).start()

    def is_alive(self) -> bool:
        return self._child.returncode is None

    def end(self) -> None:
        self._child.terminate()

    def rename(self, name: str) -> None:
        """Do nothing, because only a tmux session has a name."""


class TmuxSession:
    """This runs a command in a new tmux session, which the user can attach to."""

    def __init__(self, name: str, argv: Sequence[str]) -> None:
        if not shutil.which("tmux"):
            raise TreadleError("tmux is not on PATH", "Install it, or use --detach instead.")
        self._target = f"={name}"  # Without the "=", tmux also takes the name as a prefix.
        result = self._tmux("new-session", "-d", "-s", name, "--", *argv)
        if result.returncode:
            raise TreadleError(
                f"tmux could not start a session: {result.stderr.strip()}", "Use --detach instead."
            )

    def _tmux(self, *args: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            ["tmux", *args], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def is_alive(self) -> bool:
        return self._tmux("has-session", "-t", self._target).returncode == 0

    def end(self) -> None:
        self._tmux("kill-session", "-t", self._target)

    def rename(self, name: str) -> None:
        self._tmux("rename-session", "-t", self._target, name)
