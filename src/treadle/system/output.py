"""Running a command for the whole of what it prints."""

import os
import tempfile
from collections.abc import Mapping, Sequence

from treadle.core.errors import Interrupted, TreadleError
from treadle.system.process import Exit, ProcessSpec, supervise

MAX_BYTES = 50 << 20


def whole_output(
    name: str,
    argv: Sequence[str],
    spec: ProcessSpec,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str | None] | None = None,
) -> tuple[Exit, bytes]:
    """How it ended, and its stdout. Errors speak of `name`, as `argv` may hold a secret."""
    with tempfile.NamedTemporaryFile(prefix="treadle-") as file:

        def flooded() -> bool:
            return os.fstat(file.fileno()).st_size > MAX_BYTES

        done = supervise(
            ["/bin/sh", "-c", 'exec "$@" >> "$0"', file.name, *argv],
            spec,
            stdin=stdin,
            env=env,
            patience=lambda: 0 if flooded() else None,
        )
        if done.cut == "halted":
            raise Interrupted(f"stopped while waiting for {name}", code=128 + spec.stop_flag.signal)
        if done.cut == "timeout":
            raise TreadleError(
                f"{name} gave no answer in {spec.timeout:g} seconds",
                "Check the network and the service, then try again.",
            )
        if flooded():
            raise TreadleError(f"{name} printed over the limit of 50 MB", "Have it list less.")
        return done, file.read()
