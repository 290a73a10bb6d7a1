"""This module forks `treadle` from a process that has done the imports, which are slow.

Each call is still a process of its own, with its own session, folder, environment and exit code.
The real script is used with THOROUGH=1, on a terminal, and for a test that names a `launcher`.
"""

import atexit
import functools
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.support.sampling import THOROUGH

READ_AT_START = ("PYTHON", "LC_", "TZ")


def suits(env):
    special = any(name.startswith(READ_AT_START) for name in env) or env["LANG"] != "C.UTF-8"
    return not special and not THOROUGH


@functools.cache
def _server():
    ours, theirs = socket.socketpair()
    argv = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
    server = subprocess.Popen(argv, stdin=theirs, env={"LANG": "C.UTF-8"}, cwd="/")
    theirs.close()
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


class Forked:
    """This is a running command, with the methods of `subprocess.Popen` that tests use.

    `streams` are the files for its stdin, stdout and stderr. `script` is a Python file to run in
    place of the CLI. `namespaces` are the paths of the Linux namespaces that it joins.
    """

    def __init__(self, args, cwd, env, streams, script=None, namespaces=()):
        self.args, self.returncode = ["treadle", *args], None
        self._channel, theirs = socket.socketpair()
        self._lock = threading.Lock()
        with theirs:
            socket.send_fds(_server(), [b"."], [file.fileno() for file in (theirs, *streams)])
        request = json.dumps([args, cwd, env, script, namespaces], default=os.fspath)
        self._channel.sendall(request.encode() + b"\n")
        self.pid = self._receive()

    def _receive(self):
        return int(self._channel.recv(12, socket.MSG_WAITALL))

    def poll(self):
        with self._lock:
            if self.returncode is None and select.select([self._channel], [], [], 0)[0]:
                self.returncode = self._receive()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll() is None and not select.select([self._channel], [], [], timeout)[0]:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.wait()

    def __del__(self):
        self._channel.close()


class Piped(Forked):
    """This is a running command whose `stdout` and `stderr` are pipes of text."""

    def __init__(self, args, cwd, env):
        (out, their_out), (err, their_err) = os.pipe(), os.pipe()
        self.stdout, self.stderr = (open(fd, errors="replace") for fd in (out, err))  # noqa: SIM115
        self._readers, self._texts = [], {}
        with open(os.devnull) as stdin, open(their_out, "w") as out, open(their_err, "w") as err:
            super().__init__(args, cwd, env, (stdin, out, err))

    def communicate(self, timeout=None):
        pipes, began = (self.stdout, self.stderr), time.monotonic()
        if not self._readers:
            self._readers = [
                threading.Thread(target=self._read, args=[p], daemon=True) for p in pipes
            ]
            for reader in self._readers:
                reader.start()
        self.wait(timeout)
        for reader in self._readers:
            reader.join(None if timeout is None else began + timeout - time.monotonic())
            if reader.is_alive():
                raise subprocess.TimeoutExpired(self.args, timeout)
        return tuple(self._texts[pipe] for pipe in pipes)

    def _read(self, pipe):
        self._texts[pipe] = "" if pipe.closed else pipe.read()
        pipe.close()


def run(args, cwd, env, script=None):
    """Return the exit code, stdout and stderr. `script` is a file to run instead of the CLI."""
    with (
        open(os.devnull) as stdin,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        process = Forked(args, cwd, env, (stdin, out, err), script)
        try:
            code = process.wait(240)
        finally:
            process.kill()
        out.seek(0), err.seek(0)
        return code, out.read().decode(errors="replace"), err.read().decode(errors="replace")
