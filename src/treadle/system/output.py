"""This module runs a command whose whole output is needed, where `supervise` keeps only the end."""

import os
import tempfile
from collections.abc import Mapping, Sequence

from treadle.core.errors import Interrupted, TreadleError
from treadle.system.process import ProcessSpec, supervise
from treadle.system.process_exit import Exit

MAX_BYTES = 50 << 20


def capture_output(
    name: str,
    argv: Sequence[str],
    spec: ProcessSpec,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str | None] | None = None,
) -> tuple[Exit, bytes]:
    """Run a command, and return how it ended and all of its stdout.

    Errors call the command `name`, because `argv` may hold a secret.
    """
    with tempfile.NamedTemporaryFile(prefix="treadle-") as file:

        def is_over_limit() -> bool:
            return os.fstat(file.fileno()).st_size > MAX_BYTES

        result = supervise(
            ["/bin/sh", "-c", 'exec "$@" >> "$0"', file.name, *argv],
            spec,
            stdin=stdin,
            env=env,
            exit_timeout=lambda: 0 if is_over_limit() else None,
        )
        if result.end_reason == "halted":
            raise Interrupted(f"stopped while waiting for {name}", code=128 + spec.stop_flag.signal)
        if result.end_reason == "timeout":
            raise TreadleError(
                f"{name} gave no answer in {spec.timeout:g} seconds",
                "Check the network and the service, then try again.",
            )
        if is_over_limit():
            raise TreadleError(
                f"{name} printed over the limit of 50 MB",
                "Narrow the query, so that it lists less.",
            )
        return result, file.read()
