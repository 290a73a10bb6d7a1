"""Running git. Long-lived processes read objects, compare trees and write refs, as starting a
process costs more than anything else that Treadle does for a task."""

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

# Set when Treadle is started from a git hook or alias; they would redirect every call.
REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
STALE_LOCK_SECONDS = 15.0
"""A lock file of this age counts as left behind. An editor's git commands hold one far less."""
LONGEST_LOCK_WAIT = 60.0
_SENTINEL = b"treadle-end\n"
_LOCK_TAKEN = re.compile(r"Unable to create '(.+\.lock)': File exists")


class GitError(TreadleError):
    pass


class Entry(NamedTuple):
    mode: str
    oid: str


class Change(NamedTuple):
    old: Entry | None
    new: Entry | None


@dataclass(frozen=True)
class Output:
    code: int
    data: bytes
    error: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.data).rstrip("\n")

    @property
    def fields(self) -> list[str]:
        return os.fsdecode(self.data).split("\0")[:-1]


def config_folder() -> Path:
    """Return the folder that holds the user's own `config` and `ignore` files for git."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def parse_raw_diff(fields: Sequence[str]) -> dict[str, Change]:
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
    give_up = (since or time.monotonic()) + LONGEST_LOCK_WAIT
    age = 0.0
    while age < STALE_LOCK_SECONDS and time.monotonic() < give_up:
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
    def __init__(self, cwd: Path) -> None:
        program = shutil.which("git")
        if program is None:
            raise TreadleError("git is not on PATH", "Install git 2.32 or later.")
        self.cwd = cwd
        self.program = program
        self.env = {name: v for name, v in os.environ.items() if name not in REDIRECTIONS}
        self.env |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        self._servers: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()

    def run(
        self,
        *args: str,
        index: Path | None = None,
        stdin: bytes | None = None,
        env: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> Output:
        """Run a git command. One that finds a lock file in its way waits, and is run again."""
        extra = {"GIT_INDEX_FILE": str(index)} if index else {}
        whole_env, began = {**self.env, **extra, **(env or {})}, time.monotonic()
        output = self._run_once(args, whole_env, stdin)
        while output.code and (taken := _LOCK_TAKEN.search(output.error)):
            wait_for_lock(self.cwd / taken[1], began)
            output = self._run_once(args, whole_env, stdin)
        if check and output.code:
            raise self.failure(args, output)
        return output

    def _run_once(self, args: Sequence[str], env: Mapping[str, str], stdin: bytes | None) -> Output:
        # In a session of its own, so that Ctrl-C at the terminal cannot cut a write in half.
        done = subprocess.run(
            [self.program, *args],
            cwd=self.cwd,
            env=env,
            input=stdin,
            stdin=subprocess.DEVNULL if stdin is None else None,
            capture_output=True,
            start_new_session=True,
        )
        return Output(done.returncode, done.stdout, done.stderr.decode(errors="replace"))

    def failure(self, args: Sequence[str], output: Output) -> GitError:
        verb = next((arg for arg in args if arg[0] != "-" and "=" not in arg), "")
        return GitError(
            f"git {verb} failed in {self.cwd}: {tail(output.error, 5) or f'exit {output.code}'}",
            "Put that right and run the same command again.",
        )

    def _server(self, *args: str) -> "subprocess.Popen[bytes]":
        server = self._servers.get(args)
        if server is None or server.poll() is not None:
            server = self._servers[args] = subprocess.Popen(
                [self.program, *args],
                cwd=self.cwd,
                env={**self.env, "GIT_FLUSH": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return server

    def lookup(self, name: str) -> tuple[str, bytes] | None:
        """The id and content of the object that `name` denotes. `name` holds no newline."""
        with self._lock:
            server = self._server("cat-file", "--batch")
            assert server.stdin and server.stdout
            server.stdin.write(os.fsencode(name) + b"\n")
            server.stdin.flush()
            header = server.stdout.readline().split()
            if not header:
                raise self.failure(["cat-file"], Output(1, b"", f"cannot read {name}"))
            if not header[-1].isdigit():
                return None
            return header[0].decode(), server.stdout.read(int(header[-1]) + 1)[:-1]

    def resolve(self, name: str) -> str:
        found = self.lookup(name)
        return found[0] if found else ""

    def diff(self, old: str, new: str) -> dict[str, Change]:
        """What differs between two trees, given by id."""
        if old == new:
            return {}
        with self._lock:
            server = self._server(
                "diff-tree", "--stdin", "-r", "-z", "--no-renames", "--ignore-submodules=none"
            )
            assert server.stdin and server.stdout
            question = f"{old} {new}\n".encode()
            # git echoes a line that names no object, which tells where the answer ends.
            server.stdin.write(question + _SENTINEL)
            server.stdin.flush()
            answer = bytearray()
            while not answer.endswith(_SENTINEL):
                if not (chunk := os.read(server.stdout.fileno(), 1 << 16)):
                    break
                answer += chunk
        if not (answer.startswith(question) and answer.endswith(_SENTINEL)):
            raise self.failure(["diff-tree"], Output(1, b"", f"tree {old} or {new} is missing"))
        return parse_raw_diff(Output(0, bytes(answer[len(question) : -len(_SENTINEL)]), "").fields)

    def set_ref(self, ref: str, oid: str) -> None:
        """Point one of Treadle's own refs at an object, without starting a process each time."""
        with self._lock:
            server = self._server(*NO_HOOKS, "update-ref", "--stdin")
            assert server.stdin and server.stdout
            server.stdin.write(f"start\nupdate {ref} {oid}\ncommit\n".encode())
            server.stdin.flush()
            answers = server.stdout.readline(), server.stdout.readline()
        if answers[1] != b"commit: ok\n":  # A command of its own waits for locks and gives a cause.
            server.communicate()
            self.run(*NO_HOOKS, "update-ref", ref, oid)

    def close(self) -> None:
        for server in self._servers.values():
            with suppress(OSError):
                server.communicate()
        self._servers.clear()
