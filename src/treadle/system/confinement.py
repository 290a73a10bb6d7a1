"""This module declares what `supervise` needs from a sandbox, and what a process may ask of one.

The package `treadle.sandbox` has the sandboxes themselves.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from treadle.core.errors import TreadleError
from treadle.core.records import Refusal
from treadle.system.process_exit import Exit


class SandboxFailed(TreadleError):
    """A sandbox was asked for, and cannot start."""

    def __init__(self, message: str, repair: str) -> None:
        super().__init__(message, f"{repair} To go without a sandbox, pass --no-sandbox.")
        self.repair = repair


@dataclass(frozen=True)
class AgentAccess:
    """An agent's CLI needs these things inside the sandbox.

    Its state and its settings may hold its login, so they are hidden from every other process.
    """

    state: Sequence[Path] = ()
    """The agent writes to these folders, which are created if they are missing."""
    settings_files: Sequence[Path] = ()
    """The agent reads these files, and cannot change them.

    One that is missing from a state folder is created empty, or with `{}` if it is JSON, because
    only a path that exists can be made read-only.
    """
    settings_folders: Sequence[Path] = ()
    """These folders are treated like `settings_files`."""
    optional_settings: Sequence[Path] = ()
    """These are read-only too, but are never created, since even an empty one may have an effect.

    One that appears in a state folder while the agent runs is moved aside when the agent ends.
    """
    temporary: Sequence[Path] = ()
    """The agent gets an empty folder of its own in place of each of these state subfolders.

    They hold what the CLI must write and also runs, so a session outside must not share them.
    """
    shared: Sequence[Path] = ()
    """Other agents read these instructions and skills too, so they are not hidden."""
    project_settings: Sequence[str] = ()
    """These paths in a project can make the agent run commands. Those that exist are read-only."""
    variables: Sequence[str] = ()
    """The agent logs in with the variables that match these patterns, such as `OPENAI_*`."""
    hosts: Sequence[str] = ()
    """The agent's service is at these hosts, which are written as for --allow-host."""


@dataclass(frozen=True)
class Access:
    """This says what one process may reach, beyond what the sandbox gives to every process."""

    tree: Path | None = None
    """This is the root of the working tree. By default it is the folder that the process is in."""
    read_only: bool = False
    """The process may not change the working tree."""
    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    agent: AgentAccess | None = None
    is_commit_hook: bool = False
    """The process may write to the repository, except for its settings and hooks."""
    on_listed_host: Callable[[], None] = lambda: None
    """With --allow-host, this is called at the end if the process has tried a listed host."""


@dataclass(frozen=True)
class Launch:
    """This says how to start one process in a sandbox."""

    argv: Sequence[str]
    """This ends with the process's own arguments, so more can be appended."""
    env: Mapping[str, str | None]
    """These variables are changed. A value of None unsets one."""
    explain: Callable[[Exit, str], Iterable[Refusal]]
    """Once the process has ended, this returns what the sandbox refused it.

    It also gets the output of the commands that may have failed. It raises SandboxFailed if the
    process never started.
    """
    start: Callable[[Callable[[], Any]], Any] = lambda start: start()
    """This calls the function that starts the process, and returns its result."""


class Sandbox(Protocol):
    enforces_read_only: bool
    """A process whose access is `read_only` really cannot change the working tree."""

    def launch(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], access: Access
    ) -> AbstractContextManager[Launch]:
        """Prepare to run `argv` confined. The process must end within the `with` block."""

    def check(self) -> Sequence[str]:
        """Start a process in the sandbox, or raise TreadleError. Return any warnings."""
