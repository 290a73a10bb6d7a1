"""This program imports Treadle, and then forks a command for each request from `preloaded`.

A request brings a socket and the command's three streams. The socket carries the command's
arguments one way, and its pid and then its exit code the other way.
"""

import atexit
import ctypes
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import treadle.cli

# Treadle imports these only when it needs them.
LIBRARIES = ("dateutil.parser", "dotenv.parser", "genai_prices", "junitparser", "pathspec")
LIBRARIES += ("platformdirs", "pyromark", "tomllib", "tree_sitter", "yaml")


def preload():
    package = Path(treadle.__file__).parent
    for path in sorted(package.rglob("*.py")):
        parts = path.relative_to(package.parent).with_suffix("").parts
        if "__main__" not in parts:
            importlib.import_module(".".join(parts).removesuffix(".__init__"))
    for name in LIBRARIES:
        importlib.import_module(name)
    gc.freeze()


def serve():
    """Fork for each request. This returns only in the fork that is to run the command."""
    requests = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while fds := socket.recv_fds(requests, 1, 4)[1]:
        if not os.fork():
            requests.close()
            return supervise(*fds)
        for fd in fds:
            os.close(fd)
    sys.exit()


def supervise(channel, *streams):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with socket.socket(fileno=channel) as caller, caller.makefile() as lines:
        request = json.loads(lines.readline())
        if pid := os.fork():
            for fd in streams:
                os.close(fd)
            with suppress(OSError):
                caller.sendall(b"%12d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
        os.setsid()
        caller.sendall(b"%12d" % os.getpid())
    return set_up(streams, *request)


def set_up(streams, args, cwd, env, script, namespaces):
    for target, source in enumerate(streams):
        os.dup2(source, target)
        os.close(source)
    sys.stdin, sys.stdout, sys.stderr = (
        open(fd, mode, closefd=False, buffering=buffering)  # noqa: SIM115
        for fd, mode, buffering in ((0, "r", -1), (1, "w", -1), (2, "w", 1))
    )
    for path in namespaces:
        with open(path) as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), f"The command cannot join {path}.")
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["treadle", *args]
    return script


def leave(code):
    """Exit as Python does, but do not free the modules, which would copy all of their memory."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    preload()
    script = serve()
    try:
        runpy.run_path(script, run_name="__main__") if script else treadle.cli.main()
    except SystemExit as ending:
        if isinstance(ending.code, int):
            leave(ending.code)
        raise
