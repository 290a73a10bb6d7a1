"""This sandbox is the user's own --sandbox-command, which is put in front of each process.

Treadle withholds the same variables as in the built-in sandbox. All else is up to the command,
which variables tell what the process needs.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from treadle.core.policy import Policy
from treadle.core.records import Refusal
from treadle.core.text import tail
from treadle.sandbox import refusals, variables
from treadle.sandbox.mounts import real
from treadle.sandbox.watched_paths import WatchedPaths
from treadle.sandbox.wrapper_files import files_in, with_full_paths
from treadle.sandbox.wrapper_paths import NeededPaths
from treadle.sandbox.wrapper_script import OUTLIVE_SIGTERM, Script
from treadle.system.confinement import Access, Launch, SandboxFailed
from treadle.system.process import CannotStart, ProcessSpec, shell, supervise
from treadle.system.process_exit import Exit

PROBE_SECONDS = 300
"""A container's image may have to be downloaded first."""
RETRY_SECONDS = 30
_PROBE_CODE = 7
_PROBE_ARGUMENT = "a 'quoted' $argument"
_PROBE = (
    r"""read -r word; printf '\n%s' started "$word" "$*" "$TREADLE_ROLE" "$(pwd -P)" ''"""
    f"; exit {_PROBE_CODE}"
)
_IGNORES_PATHS = (
    "--sandbox-command does not let a process write to the paths that $TREADLE_PATHS lists, "
    "so reports of single tests may be missing, and commit hooks may fail."
)


class Wrapper:
    enforces_read_only = False

    def __init__(self, policy: Policy, root: Path) -> None:
        self._policy = policy
        self._root = root
        command = with_full_paths(policy.sandbox_command.strip(), root)
        self._prefix = [*shell(f'{OUTLIVE_SIGTERM}; {command} "$@"'), "sh"]
        files = map(real, files_in(policy.sandbox_command, root))
        own_files = [file for file in files if file.is_relative_to(real(root))]
        self._own_files = {file: _contents(file) for file in own_files}
        """These files work outside the sandbox, but are in the project, where agents write."""
        self._paths = NeededPaths(policy, root, own_files)
        self._expects_records = False

    def check(self) -> list[str]:
        """Start a process with the command, or raise TreadleError. Return any warnings."""
        self._paths.grants.require_usable(self._root)
        env = {**os.environ, "TREADLE_ROLE": "probe"}
        ended, self._expects_records = self._probe(self._root, env, Access(), PROBE_SECONDS)
        lines = ended.stdout.splitlines()
        if not (ended.code or ended.end_reason or "started" in lines):
            raise _failed("does not run its arguments and pass their output on", ended)
        if ended.end_reason or "started" not in lines:
            raise _failed("cannot start a process", ended)
        duties = {
            "pass its standard input on, as `docker run -i` does": "input" in lines,
            "pass its arguments on once and unchanged": _PROBE_ARGUMENT in lines,
            "pass on the variables that $TREADLE_VARIABLES names": "probe" in lines,
            "start the process in $PWD, under the same path": str(real(self._root)) in lines,
            "exit with the process's exit code": ended.code == _PROBE_CODE,
        }
        for duty, is_done in duties.items():
            if not is_done:
                raise SandboxFailed(f"--sandbox-command does not {duty}", "Fix the command.")
        return [] if self._expects_records else [_IGNORES_PATHS]

    @contextmanager
    def launch(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], access: Access
    ) -> Iterator[Launch]:
        with self._prepared(cwd, env, access) as (scratch, changes):
            script = Script(argv, scratch)
            tree, git = real(access.tree or cwd), self._paths.git
            git_rules = self._paths.git_rules(tree, access)
            watched = git and WatchedPaths(git.private / "refused", git.watched(tree, access))

            def explain(ended: Exit, output: str) -> list[Refusal]:
                undone = watched.put_back() if watched else []
                if git and not access.read_only:
                    undone += git.move_unsafe_repositories(tree, git_rules)
                if ended.end_reason not in ("halted", "lingered"):
                    # Around a hook, `ended` may be the end of git, which need not run any.
                    own_script = None if access.is_commit_hook else script
                    self._require_no_fault(ended, own_script, cwd, env, access)
                if access.agent and _was_not_found(argv[0], ended):
                    raise CannotStart(f"cannot start {argv[0]}: --sandbox-command does not find it")
                withheld = [name for name, value in changes.items() if value is None]
                return [*undone, *refusals.of_variables(argv, output, withheld)]

            yield Launch([*self._prefix, *script.argv], changes, explain)

    @contextmanager
    def _prepared(
        self, cwd: Path, env: Mapping[str, str], access: Access
    ) -> Iterator[tuple[Path, dict[str, str | None]]]:
        """Yield a temporary folder for one process, and the changes to its variables."""
        if self._policy.allow_hosts:
            raise SandboxFailed(
                "--allow-host cannot be enforced with --sandbox-command",
                "List the hosts in that command's own settings, and leave out --allow-host.",
            )
        for file, contents in self._own_files.items():
            if _contents(file) != contents:
                raise SandboxFailed(
                    f"{file}, which --sandbox-command names, has changed during the run",
                    "An agent may have changed it, so read it before you go on.",
                )
        allowed = self._policy.sandbox_env
        # A container may leave files that belong to another user.
        with tempfile.TemporaryDirectory(prefix="treadle-", ignore_cleanup_errors=True) as name:
            scratch = real(name)
            changes: dict[str, str | None] = {
                **dict.fromkeys(variables.withheld(env, allowed, access)),
                "TREADLE_TREE": str(access.tree or cwd),
                "TREADLE_SCRATCH": str(scratch),
                "TREADLE_PATHS": self._paths.lines(cwd, access, scratch),
                "TREADLE_VARIABLES": " ".join(variables.needed(env, allowed, access)),
                "TREADLE_HOSTS": " ".join(access.agent.hosts if access.agent else ()),
            }
            yield scratch, changes

    def _probe(
        self, cwd: Path, env: Mapping[str, str], access: Access, timeout: float
    ) -> tuple[Exit, bool]:
        """Run the probe with the command. Return how it ended, and whether it left a record."""
        with self._prepared(cwd, env, access) as (scratch, changes):
            script = Script([*shell(_PROBE), "probe"], scratch)
            ended = supervise(
                [*self._prefix, *script.argv, _PROBE_ARGUMENT],
                ProcessSpec(cwd, timeout=timeout),
                stdin=b"input\n",
                env={**dict.fromkeys(os.environ), **env, "PWD": str(cwd), **changes},
            )
            return ended, script.has_record()

    def _require_no_fault(
        self, ended: Exit, script: Script | None, cwd: Path, env: Mapping[str, str], access: Access
    ) -> None:
        """Raise SandboxFailed if the command, and not the process, has decided how it ended."""
        if script and script.has_record():
            if fault := script.fault(ended):
                raise _failed(fault, ended)
        elif ended.code or ended.end_reason or (script and self._expects_records):
            # Either the process never started, or it may not write a record. The probe tells which.
            probed, has_record = self._probe(cwd, env, access, RETRY_SECONDS)
            if "started" not in probed.stdout.splitlines():
                raise _failed("cannot start a process", probed)
            if script and has_record:
                raise _failed("did not start the process", ended)


def _failed(fault: str, ended: Exit) -> SandboxFailed:
    cause = tail(ended.stderr or ended.stdout, 5) or f"it exited with code {ended.code}"
    if ended.end_reason:
        cause = f"it gave no answer in time\n{tail(ended.output, 5)}".strip()
    return SandboxFailed(f"--sandbox-command {fault}: {cause}", "Fix it, or what it depends on.")


def _was_not_found(program: str, ended: Exit) -> bool:
    return ended.code == 127 and bool(re.search(rf"{re.escape(program)}: not found", ended.stderr))


def _contents(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None
