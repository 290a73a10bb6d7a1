"""This module forks `treadle` from a process that has done the imports, which are slow.

Each call is still a process of its own, with its own session, folder, environment and exit code.
With THOROUGH=1, and for a command that a test starts in the background, the real script is used.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

READ_AT_START = ("PYTHON", "LC_", "TZ")
SLOW_TO_LOAD = {"__main__", "web", "ui", "temporal", "monitor"}


def suits(env):
    special = any(name.startswith(READ_AT_START) for name in env) or env["LANG"] != "C.UTF-8"
    return not special and not os.environ.get("THOROUGH")


@functools.cache
def _server():
    ours, theirs = socket.socketpair()
    argv = [sys.executable, "-P", __file__]
    server = subprocess.Popen(argv, stdin=theirs, env={"LANG": "C.UTF-8"}, cwd="/")
    theirs.close()
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


def run(args, cwd, env, script=None):
    """Return the exit code, stdout and stderr. `script` is a file to run instead of the CLI."""
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with theirs:
            socket.send_fds(_server(), [b"."], [theirs.fileno(), out.fileno(), err.fileno()])
        ours.sendall(json.dumps([args, cwd, env, script], default=os.fspath).encode() + b"\n")
        ours.settimeout(240)
        with ours.makefile() as answers:
            pid = int(answers.readline())
            try:
                code = int(answers.readline())
            except TimeoutError:
                os.kill(pid, signal.SIGKILL)
                raise
        out.seek(0), err.seek(0)
        return code, out.read().decode(errors="replace"), err.read().decode(errors="replace")


def _serve():
    """Fork for each request. This returns only in the fork that is to run the command."""
    requests = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while fds := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            requests.close()
            return _supervise(*fds)
        for fd in fds:
            os.close(fd)
    sys.exit()


def _supervise(channel, out, err):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with socket.socket(fileno=channel) as caller, caller.makefile() as lines:
        args, cwd, env, script = json.loads(lines.readline())
        if pid := os.fork():
            with suppress(OSError):
                caller.sendall(b"%d\n" % pid)
                caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    os.setsid()
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (out, 1), (err, 2)):
        os.dup2(source, target)
        os.close(source)
    sys.stdin, sys.stdout, sys.stderr = (
        open(fd, mode, closefd=False, buffering=1)  # noqa: SIM115
        for fd, mode in ((0, "r"), (1, "w"), (2, "w"))
    )
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["treadle", *args]
    return script


if __name__ == "__main__":
    import treadle.cli

    package = Path(treadle.__file__).parent
    for path in sorted(package.rglob("*.py")):
        parts = path.relative_to(package.parent).with_suffix("").parts
        if not SLOW_TO_LOAD.intersection(parts):
            importlib.import_module(".".join(parts).removesuffix(".__init__"))
    gc.freeze()
    if script := _serve():
        runpy.run_path(script, run_name="__main__")
    else:
        treadle.cli.main()
