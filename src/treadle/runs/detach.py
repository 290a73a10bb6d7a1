"""Handing a run to a process of its own, which outlives the terminal."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec import Struct

from treadle.core.errors import Interrupted, TreadleError
from treadle.core.request import Request
from treadle.store.project import Project
from treadle.system import detach
from treadle.system.stop_flag import StopFlag


class Order(Struct):
    request: Request
    cwd: bytes
    env: dict[bytes, bytes]
    """tmux would otherwise give the run its server's environment."""


class Answer(Struct):
    run_id: str = ""
    notices: list[str] = []
    error: str = ""
    exit_code: int = 0


def launch(project: Project, request: Request, *, tmux: bool = False) -> Answer:
    """Returns once the run is known to be valid; raises what it was refused with otherwise."""
    folder = project.home.path / "launches"
    project.writable_journal()
    folder.mkdir(exist_ok=True, mode=0o700)
    order = folder / os.urandom(8).hex()
    answer, errors = order.with_suffix(".answer"), order.with_suffix(".errors")
    stop_flag, stack = StopFlag(), ExitStack()
    try:
        stack.enter_context(stop_flag.on_signals())
        order.write_bytes(
            msgspec.msgpack.encode(Order(request, os.fsencode(project.cwd), dict(os.environb)))
        )
        argv = [sys.executable, "-P", "-m", "treadle", "host", str(order)]
        host = (
            detach.InTmux(f"treadle-{order.name}", argv)
            if tmux
            else detach.DetachedProcess(argv, errors)
        )
        while not answer.exists():
            if not host.is_alive() and not answer.exists():
                said = errors.read_text(errors="replace")[-2000:] if errors.exists() else ""
                raise TreadleError(f"the background run died as it started. {said}")
            stop_flag.sleep(0.01)
            if stop_flag:  # Or a run that was called off would start after all.
                host.end()
                raise Interrupted("stopped before the run had started", code=128 + stop_flag.signal)
        given = msgspec.json.decode(answer.read_bytes(), type=Answer)
    finally:
        stack.close()
        for path in (order, answer, errors):
            path.unlink(missing_ok=True)
    if given.error:
        raise Interrupted(given.error, code=given.exit_code)
    host.rename(f"treadle-{given.run_id}")
    return given


class LaunchRequest:
    """The other end: what the new process was asked, and its one answer."""

    def __init__(self, path: Path) -> None:
        order = msgspec.msgpack.decode(path.read_bytes(), type=Order)
        path.unlink()
        terminal = {name: value for name in (b"TERM", b"TMUX") if (value := os.environb.get(name))}
        os.environb.clear()
        os.environb.update(order.env | terminal)
        os.chdir(order.cwd)
        self.request = order.request
        self._answer: Path | None = path.with_suffix(".answer")

    def answer(self, answer: Answer) -> None:
        if self._answer:
            scratch = self._answer.with_suffix(".new")
            scratch.write_bytes(msgspec.json.encode(answer))
            scratch.replace(self._answer)
            self._answer = None
