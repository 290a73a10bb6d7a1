"""This is the built-in sandbox, which starts each process under bubblewrap.

bubblewrap's --die-with-parent is left out on purpose. With it, the end of bubblewrap or of the
first command would kill all the others at once, with no time to save their work. Treadle ends a
confined process tree as it ends any other.
"""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from treadle.core.errors import TreadleError
from treadle.core.hosts import AllowedHost
from treadle.core.policy import Policy
from treadle.core.records import Refusal
from treadle.core.text import tail
from treadle.sandbox import limits, refusals, variables
from treadle.sandbox.mounts import real
from treadle.sandbox.view import Views
from treadle.sandbox.watched_paths import WatchedPaths
from treadle.system import abstract_sockets
from treadle.system.confinement import Access, AgentAccess, Launch, SandboxFailed
from treadle.system.process import CannotStart, ProcessSpec, shell, supervise
from treadle.system.process_exit import Exit

if TYPE_CHECKING:
    from treadle.sandbox.network import Network

PROBE_SECONDS = 60
_NAMESPACES = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
_OWN_ERRORS = ("bwrap: ", "treadle-sandbox: ")
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class Bubblewrap:
    enforces_read_only = True

    def __init__(
        self, policy: Policy, root: Path, state_folder: Path, agents: Sequence[AgentAccess]
    ) -> None:
        self._policy = policy
        self._views = Views(policy, root, state_folder, agents)

    def check(self) -> list[str]:
        """Start a process in the sandbox, or raise TreadleError. Return any warnings."""
        root = self._views.root
        self._views.grants.require_usable(root, self._views.caches)
        spec = ProcessSpec(root, timeout=PROBE_SECONDS, sandbox=self)
        ended = supervise(shell("test -w . && echo writable"), spec)
        if ended.stdout.strip() != "writable":
            if ended.output or ended.end_reason:
                raise _cannot_start(tail(ended.output, 3) or "it gave no answer")
            raise SandboxFailed(
                f"{root} is not writable in the sandbox, where even root has no special rights",
                "Run Treadle as the owner of that folder.",
            )
        return list(limits.warnings(self._policy, self._views))

    @contextmanager
    def launch(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], access: Access
    ) -> Iterator[Launch]:
        program = _program()
        _require_startable(argv[0], cwd, env)
        tree, cwd = real(access.tree or cwd), real(cwd)
        if not (cwd.is_relative_to(tree) or access.read_only):  # A flow may work anywhere.
            access = replace(access, writable=(*access.writable, cwd))
        allowed = self._policy.sandbox_env
        withheld = variables.withheld(env, allowed, access, also=variables.SOCKET_VARIABLES)
        changes: dict[str, str | None] = {**dict.fromkeys(withheld), "TMPDIR": "/tmp"}
        options, command = list(_NAMESPACES), list(argv)
        with ExitStack() as stack:
            # No confined process sees the machine's /tmp, so none can reach another's files here.
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="treadle-", dir="/tmp")))
            network = None
            if self._policy.allow_hosts:
                folder = scratch / "network"
                network = stack.enter_context(self._network(access, env, folder))
                options.append("--unshare-net")
                command[:0] = network.prefix
                changes |= network.env
                readable = (*access.readable, *network.readable)
                access = replace(access, writable=(*access.writable, folder), readable=readable)
            view = self._views.of(argv, tree, env, access, scratch)
            options += (*view.mounts.arguments(), "--chdir", str(cwd))
            watched = WatchedPaths(
                self._views.state_folder / "refused", view.guarded, view.programs
            )
            if tree == self._views.root:
                stack.callback(self._views.ignored.note_end_of_process)

            def finish(ended: Exit, output: str) -> Iterator[Refusal]:
                try:
                    undone = watched.put_back()  # The process may have replaced git itself.
                finally:
                    git = None if access.read_only else self._views.git
                    moved = list(git.move_unsafe_repositories(tree, view.git_rules)) if git else []
                yield from (*undone, *moved)
                watched.require_no_program(undone)
                _require_started(ended)  # A process could fake this, so the undoing comes first.
                if network:
                    yield from refusals.of_network(network.refused, output)
                    if network.was_used:
                        access.on_listed_host()
                    elif access.agent:
                        yield from refusals.of_service(access.agent.hosts)
                if not access.read_only:
                    yield from refusals.of_paths(output, view, cwd, access)
                yield from refusals.of_variables(argv, output, withheld)

            argv_with_sandbox = [program, *options, "--", *command]
            yield Launch(argv_with_sandbox, changes, finish, start=abstract_sockets.out_of_reach)

    def _network(
        self, access: Access, env: Mapping[str, str], folder: Path
    ) -> "AbstractContextManager[Network]":
        from treadle.sandbox.network import restricted_network  # It takes 20 ms to load.

        hosts = list(self._policy.allow_hosts)
        for host in access.agent.hosts if access.agent else ():
            with suppress(ValueError):  # `refusals.of_service` explains such a host.
                hosts.append(str(AllowedHost.parse(host)))
        folder.mkdir()
        return restricted_network(hosts, env, folder)


def _program() -> str:
    if sys.platform != "linux":
        raise SandboxFailed(
            "the built-in sandbox works only on Linux",
            "Give a wrapper with --sandbox-command, such as sandbox-runtime.",
        )
    if program := shutil.which("bwrap"):
        return program
    raise SandboxFailed(
        "the sandbox needs bubblewrap, and bwrap is not on PATH",
        "Install it, as with `apt install bubblewrap`.",
    )


def _require_startable(program: str, cwd: Path, env: Mapping[str, str]) -> None:
    """Raise the error that the process would get without a sandbox, if it cannot be found."""
    if not os.path.isdir(cwd):
        raise CannotStart(f"cannot start {cwd}: No such file or directory")
    if not shutil.which(cwd / program if "/" in program else program, path=env.get("PATH")):
        raise CannotStart(f"cannot start {program}: No such file or directory")


def _require_started(ended: Exit) -> None:
    lines = ended.output.splitlines()
    if ended.code == 1 and len(lines) == 1 and lines[0].startswith(_OWN_ERRORS):
        raise _cannot_start(lines[0])


def _cannot_start(cause: str) -> TreadleError:
    remedy = (
        "bubblewrap needs user namespaces. A container must be started so that it allows them, "
        "and on a host the sysctl user.max_user_namespaces must not be 0."
    )
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        remedy = (
            "AppArmor restricts user namespaces on this machine. Load its profile "
            "bwrap-userns-restrict, which Ubuntu has in the package apparmor-profiles."
        )
    if not any(word in cause for word in ("namespace", "uid map", "permitted", "denied")):
        remedy = "Fix the cause, then run the same command again."
    return SandboxFailed(f"the sandbox cannot start: {cause}", remedy)
