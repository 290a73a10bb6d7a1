"""This is the built-in sandbox, which starts each process under bubblewrap.

bubblewrap's --die-with-parent is left out on purpose. With it, the end of bubblewrap or of the
first command would kill all the others at once, with no time to save their work. Treadle ends a
confined process tree as it ends any other.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.core.records import Refusal
from treadle.core.text import count, tail
from treadle.sandbox import ignored, refusals, variables
from treadle.sandbox.mounts import real
from treadle.sandbox.unmountable import Unmountable
from treadle.sandbox.view import Views
from treadle.system import abstract_sockets
from treadle.system.confinement import Access, AgentAccess, Launch, SandboxFailed
from treadle.system.process import CannotStart, ProcessSpec, shell, supervise
from treadle.system.process_exit import Exit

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
        self._views.grants.require_existing(root)
        spec = ProcessSpec(root, timeout=PROBE_SECONDS, sandbox=self)
        ended = supervise(shell("test -w . && echo writable"), spec)
        if ended.stdout.strip() != "writable":
            if ended.output or ended.end_reason:
                raise _cannot_start(tail(ended.output, 3) or "it gave no answer")
            raise SandboxFailed(
                f"{root} is not writable in the sandbox, where even root has no special rights",
                "Run Treadle as the owner of that folder.",
            )
        unprotected = self._views.ignored.of_user()[ignored.MOST_PROTECTED :]
        if not unprotected or self._policy.isolate:
            return []
        return [
            f"The sandbox protects at most {ignored.MOST_PROTECTED} ignored paths, so "
            f"{count(len(unprotected), 'more path')} can be changed, such as {unprotected[0]}. "
            "Ignore their folder as a whole, or use --isolate."
        ]

    @contextmanager
    def launch(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], access: Access
    ) -> Iterator[Launch]:
        program = _program()
        if not (
            os.path.isdir(cwd) and shutil.which(_in_folder(argv[0], cwd), path=env.get("PATH"))
        ):
            missing = argv[0] if os.path.isdir(cwd) else cwd
            raise CannotStart(f"cannot start {missing}: No such file or directory")
        tree, cwd = real(access.tree or cwd), real(cwd)
        if not (cwd.is_relative_to(tree) or access.read_only):  # A flow may work anywhere.
            access = replace(access, writable=(*access.writable, cwd))
        allowed = self._policy.sandbox_env
        withheld = variables.withheld(env, allowed, access, also=variables.SOCKET_VARIABLES)
        changes: dict[str, str | None] = {**dict.fromkeys(withheld), "TMPDIR": "/tmp"}
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="treadle-")))
            options = list(_NAMESPACES)
            prefix: list[str] = []
            refused_hosts: list[str] = []
            # NETWORK
            view = self._views.of(argv, tree, env, access, scratch)
            unmountable = Unmountable(view.guarded)
            if tree == self._views.root:
                stack.callback(self._views.ignored.note_end_of_process)

            def explain(ended: Exit, output: str) -> list[Refusal]:
                lines = ended.output.splitlines()
                if ended.code == 1 and len(lines) == 1 and lines[0].startswith(_OWN_ERRORS):
                    raise _cannot_start(lines[0])
                found = [*unmountable.put_back(), *map(refusals.of_host, refused_hosts)]
                if not access.read_only:
                    found += refusals.of_paths(output, view, cwd, tree)
                return [*found, *refusals.of_variables(argv, output, withheld, access)]

            options += (*view.mounts.arguments(), "--chdir", str(cwd))
            yield Launch(
                [program, *options, "--", *prefix, *argv],
                changes,
                explain,
                start=abstract_sockets.out_of_reach,
            )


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


def _in_folder(program: str, cwd: Path) -> str:
    return str(cwd / program) if "/" in program else program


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
