"""This module keeps the machine from going to sleep while a run is working."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Each inhibitor prevents sleep while the command after it waits for the end of standard input.
_CAFFEINATE = "caffeinate -i /bin/sh -c 'read _'"
# A remote login may only inhibit "idle". A systemd that lacks --no-ask-password never asks.
_SYSTEMD_INHIBIT = """
inhibit() { systemd-inhibit "$@" --who=Treadle --why='A run is at work' /bin/sh -c 'read _'; }
for what in idle:sleep idle; do
    error=$(inhibit --no-ask-password --what=$what 2>&1) && break
    case $error in *no-ask-password*) inhibit --what=$what && break; esac
done
"""
_INHIBITORS = {"caffeinate": _CAFFEINATE, "systemd-inhibit": _SYSTEMD_INHIBIT}
# Standard input ends when Treadle dies. The shell then ends its own process group, so that not
# even an inhibitor that hangs is left.
_UNTIL_TREADLE_ENDS = "exec 3<&0; ({inhibitor}) <&3 & read _; kill -KILL 0"


@contextmanager
def prevent_sleep() -> Iterator[None]:
    """Keep the machine awake for the duration, if that is possible without a password."""
    shell = _start_inhibitor()
    try:
        yield
    finally:
        if shell:
            with suppress(OSError):
                os.killpg(shell.pid, signal.SIGKILL)
            shell.communicate()


def _start_inhibitor() -> "subprocess.Popen[bytes] | None":
    program = next(filter(shutil.which, _INHIBITORS), None)
    if program is None:
        return None
    try:
        return subprocess.Popen(
            ["/bin/sh", "-c", _UNTIL_TREADLE_ENDS.format(inhibitor=_INHIBITORS[program])],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        return None
