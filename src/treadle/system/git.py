"""This module runs git.

Long-lived batch processes read objects, compare trees and write refs, because starting a process
costs more than anything else that Treadle does for a task.
"""

import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.core.text import tail

# Git sets these for a hook or an alias. If Treadle is started from one, they would redirect every
# call to that repository.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_COMMON_DIR",
)
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
STALE_LOCK_SECONDS = 15.0
"""A lock file of this age counts as left behind. An editor's git commands hold one far less."""
LONGEST_LOCK_WAIT = 60.0
_SENTINEL = b"treadle-end\n"
_LOCK_TAKEN = re.compile(r"Unable to create '(.+\.lock)': File exists")


class GitError(TreadleError):
    """A git command failed, or could not get a lock."""

    pass


class Entry(NamedTuple):
    """This is a file in a git tree: its mode and the id of its object."""

    mode: str
    oid: str


class Change(NamedTuple):
    """This is a file before and after a change. A side is None where the file does not exist."""

    old: Entry | None
    new: Entry | None


@dataclass(frozen=True)
class Output:
    """This is the exit code, the stdout (`data`) and the stderr (`error`) of a git command."""

    code: int
    data: bytes
    error: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.data).rstrip("\n")

    @property
    def fields(self) -> list[str]:
        """Return the NUL-terminated fields that a command prints with `-z`."""
        return os.fsdecode(self.data).split("\0")[:-1]


def config_folder() -> Path:
    """Return the folder that holds the user's own `config` and `ignore` files for git."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def nul_list(paths: list[str]) -> bytes:
    """Return the paths as the input for a git command that was given `-z`."""
    return os.fsencode("".join(f"{path}\0" for path in paths))


def parse_raw_diff(fields: Sequence[str]) -> dict[str, Change]:
    """Return the changes by path, given the fields of a diff in git's `--raw -z` format."""
    changes = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = header[1:].split()
        changes[path] = Change(
            Entry(old_mode, old) if int(old_mode) else None,
            Entry(new_mode, new) if int(new_mode) else None,
        )
    return changes


def wait_for_lock(lock: Path, since: float | None = None) -> None:
    """Wait until git's lock file is gone. `since` is the monotonic time of the first try."""
    deadline = (since or time.monotonic()) + LONGEST_LOCK_WAIT
    age = 0.0
    while age < STALE_LOCK_SECONDS and time.monotonic() < deadline:
        try:
            age = time.time() - lock.stat().st_mtime
        except FileNotFoundError:
            return
        time.sleep(0.01)
    raise GitError(
        f"{lock} stays in place, so git cannot write",
        "If no git command is running, remove that file. Then run the same command again.",
    )


class Git:
    """This runs git commands in one folder. Call `close` to end its batch processes."""

    def __init__(self, cwd: Path) -> None:
        program = shutil.which("git")
        if program is None:
            raise TreadleError("git is not on PATH", "Install git 2.32 or later.")
        self.cwd = cwd
        self.program = program
        self.env = {
            name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES
        }
        self.env |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        self.runs_hooks = False
        """The commands run the repository's hooks. They are never confined, so by default not."""
        self._batch_processes: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()

    def run(
        self,
        *args: str,
        index: Path | None = None,
        stdin: bytes | None = None,
        env: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> Output:
        """Run a git command. If a lock file is in its way, wait for that and run it again.

        `index` replaces the repository's index file. With `check`, a failure raises `GitError`.
        """
        full_env = dict(self.env)
        if index:
            full_env["GIT_INDEX_FILE"] = str(index)
        # The two commands that can say where the hooks are run none themselves.
        if not self.runs_hooks and args[0] not in ("rev-parse", "config"):
            options = full_env.get("GIT_CONFIG_PARAMETERS", "")  # This holds git's -c options.
            full_env["GIT_CONFIG_PARAMETERS"] = f"{options} '{NO_HOOKS[1]}'".lstrip()
        full_env.update(env or {})
        started = time.monotonic()
        while True:
            output = self._run_once(args, full_env, stdin)
            lock_error = _LOCK_TAKEN.search(output.error) if output.code else None
            if not lock_error:
                break
            wait_for_lock(self.cwd / lock_error[1], started)
        if check and output.code:
            raise self.failure(args, output)
        return output

    def _run_once(self, args: Sequence[str], env: Mapping[str, str], stdin: bytes | None) -> Output:
        # Git gets a session of its own, so that Ctrl-C at the terminal cannot interrupt a write.
        completed = subprocess.run(
            [self.program, *args],
            cwd=self.cwd,
            env=env,
            input=stdin,
            stdin=subprocess.DEVNULL if stdin is None else None,
            capture_output=True,
            start_new_session=True,
        )
        return Output(
            completed.returncode, completed.stdout, completed.stderr.decode(errors="replace")
        )

    def failure(self, args: Sequence[str], output: Output) -> GitError:
        """Return the error that tells the user about a failed command."""
        subcommand = next((arg for arg in args if arg[0] != "-" and "=" not in arg), "")
        cause = tail(output.error, 5) or f"exit {output.code}"
        return GitError(
            f"git {subcommand} failed in {self.cwd}: {cause}",
            "Fix the cause, then run the same command again.",
        )

    def _batch_process(self, *args: str) -> "subprocess.Popen[bytes]":
        """Return the long-lived git process with these arguments, and start it if necessary."""
        process = self._batch_processes.get(args)
        if process is None or process.poll() is not None:
            process = self._batch_processes[args] = subprocess.Popen(
                [self.program, *args],
                cwd=self.cwd,
                env={**self.env, "GIT_FLUSH": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return process

    def lookup(self, name: str) -> tuple[str, bytes] | None:
        """Return the id and content of an object, or None. `name` must not contain a newline."""
        with self._lock:
            process = self._batch_process("cat-file", "--batch")
            assert process.stdin and process.stdout
            process.stdin.write(os.fsencode(name) + b"\n")
            process.stdin.flush()
            header = process.stdout.readline().split()
            if not header:
                raise self.failure(["cat-file"], Output(1, b"", f"cannot read {name}"))
            if not header[-1].isdigit():
                return None
            return header[0].decode(), process.stdout.read(int(header[-1]) + 1)[:-1]

    def resolve(self, name: str) -> str:
        """Return the id of an object, or an empty string if there is no such object."""
        git_object = self.lookup(name)
        return git_object[0] if git_object else ""

    def diff(self, old: str, new: str) -> dict[str, Change]:
        """Return the changes between two trees, which are given by their ids."""
        if old == new:
            return {}
        with self._lock:
            process = self._batch_process(
                "diff-tree", "--stdin", "-r", "-z", "--no-renames", "--ignore-submodules=none"
            )
            assert process.stdin and process.stdout
            request = f"{old} {new}\n".encode()
            # git echoes a line that names no object, which tells where the answer ends.
            process.stdin.write(request + _SENTINEL)
            process.stdin.flush()
            response = bytearray()
            while not response.endswith(_SENTINEL):
                chunk = os.read(process.stdout.fileno(), 1 << 16)
                if not chunk:
                    break
                response += chunk
        if not (response.startswith(request) and response.endswith(_SENTINEL)):
            raise self.failure(["diff-tree"], Output(1, b"", f"tree {old} or {new} is missing"))
        raw_diff = bytes(response[len(request) : -len(_SENTINEL)])
        return parse_raw_diff(Output(0, raw_diff, "").fields)

    def set_ref(self, ref: str, oid: str) -> None:
        """Point one of Treadle's own refs at an object, without starting a process each time."""
        with self._lock:
            process = self._batch_process(*NO_HOOKS, "update-ref", "--stdin")
            assert process.stdin and process.stdout
            process.stdin.write(f"start\nupdate {ref} {oid}\ncommit\n".encode())
            process.stdin.flush()
            responses = process.stdout.readline(), process.stdout.readline()
        if responses[1] != b"commit: ok\n":
            # Try again with an ordinary command, which waits for locks and reports the cause.
            process.communicate()
            self.run(*NO_HOOKS, "update-ref", ref, oid)

    def close(self) -> None:
        for process in self._batch_processes.values():
            with suppress(OSError):
                process.communicate()
        self._batch_processes.clear()
