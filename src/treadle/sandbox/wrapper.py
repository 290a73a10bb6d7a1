"""This sandbox is the user's own --sandbox-command, which is put in front of each process.

Treadle withholds the same variables as in the built-in sandbox. All else is up to the command,
which variables tell what the process needs.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from treadle.core.policy import Policy
from treadle.core.records import Refusal
from treadle.core.text import tail
from treadle.sandbox import agent_files, refusals, variables
from treadle.sandbox.git_folders import GitFolders
from treadle.sandbox.grants import Grants
from treadle.system.confinement import Access, Launch, SandboxFailed
from treadle.system.process import ProcessSpec, shell, supervise
from treadle.system.process_exit import Exit

PROBE_SECONDS = 300
"""A container's image may have to be downloaded first."""
_PROBE = r"""read -r word; printf '%s\n' "$word" "$1" "$TREADLE_ROLE"; pwd -P"""
_PROBE_ARGUMENT = "a 'quoted' $argument"


class Wrapper:
    enforces_read_only = False

    def __init__(self, policy: Policy, root: Path) -> None:
        self._policy = policy
        self._root = root
        self._git = GitFolders.find(root)
        self._grants = Grants(policy)

    def check(self) -> list[str]:
        """Start a process with the command, or raise TreadleError. Return any warnings."""
        self._grants.require_existing(self._root)
        env = {"TREADLE_ROLE": "probe"}
        spec = ProcessSpec(self._root, env=env, timeout=PROBE_SECONDS, sandbox=self)
        ended = supervise([*shell(_PROBE), "probe", _PROBE_ARGUMENT], spec, stdin=b"input\n")
        remedy = "Fix the command."
        if ended.code or ended.end_reason:
            cause = tail(ended.output, 5) or f"it ended with {ended.end_reason or ended.code}"
            raise SandboxFailed(f"--sandbox-command cannot start a process: {cause}", remedy)
        expected = {
            "input": "pass its standard input on, as `docker run -i` does",
            _PROBE_ARGUMENT: 'pass its arguments on unchanged, as "$@" does',
            "probe": "pass on the variables that $TREADLE_VARIABLES names",
            os.path.realpath(self._root): "start the process in $PWD, under the same path",
        }
        for line, duty in expected.items():
            if line not in ended.stdout.splitlines():
                raise SandboxFailed(f"--sandbox-command does not {duty}", remedy)
        return []

    @contextmanager
    def launch(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], access: Access
    ) -> Iterator[Launch]:
        if self._policy.allow_hosts:
            raise SandboxFailed(
                "--allow-host cannot be enforced with --sandbox-command",
                "List the hosts in that command's own settings, and leave out --allow-host.",
            )
        withheld = variables.withheld(env, self._policy.sandbox_env, access)

        def explain(ended: Exit, output: str) -> list[Refusal]:
            return list(refusals.of_variables(argv, output, withheld, access))

        command = f'{self._policy.sandbox_command.strip()} "$@"'
        changes = dict.fromkeys(withheld) | self._description(cwd, env, access)
        yield Launch([*shell(command), "sandbox-command", *argv], changes, explain)

    def _description(self, cwd: Path, env: Mapping[str, str], access: Access) -> dict[str, str]:
        """Return the variables that tell the command what the process needs."""
        tree, agent = access.tree or cwd, access.agent
        writable = [*access.writable, *self._grants.writable(tree)]
        readable = [*access.readable, *self._grants.readable(tree), tree / ".git"]
        (readable if access.read_only else writable).append(tree)
        if self._git:
            (writable if access.is_commit_hook else readable).append(self._git.common)
        if agent:
            agent_files.create_missing(agent)
            writable += agent.state
            readable += agent_files.settings_of(agent)
        names = variables.needed(env, self._policy.sandbox_env, access)
        return {
            "TREADLE_TREE": str(tree),
            "TREADLE_WRITABLE": _lines(writable),
            "TREADLE_READ_ONLY": _lines(set(readable) - set(writable)),
            "TREADLE_VARIABLES": " ".join(names),
            "TREADLE_HOSTS": " ".join(agent.hosts if agent else ()),
        }


def _lines(paths: Iterable[Path]) -> str:
    return "\n".join(sorted(set(map(str, filter(os.path.exists, paths)))))
