"""This module provides a real Temporal server on loopback, a bare remote, and worker processes."""

import socket
import subprocess
from contextlib import suppress

from tests.support.programs import need
from tests.support.project import wait_for


class Server:
    def __init__(self, folder, *settings):
        """Each of `settings` is a KEY=VALUE of the server's dynamic configuration."""
        self._folder, self._settings = folder, settings
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        argv = [need("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        argv += ["--port", str(self.port), "--db-filename", self._folder / "temporal.db"]
        argv += ["--sqlite-pragma", "synchronous=off"]
        for setting in self._settings:
            argv += ["--dynamic-config-value", setting]
        with (self._folder / "server.log").open("ab") as log:
            env = {"HOME": str(self._folder)}
            self._process = subprocess.Popen(argv, env=env, stdout=log, stderr=log)
        wait_for(self._is_ready)
        return self

    def _is_ready(self):
        assert self._process.poll() is None, (self._folder / "server.log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return self.cli("operator", "namespace", "describe", "-n", "default").returncode == 0
        return False

    def cli(self, *args):
        argv = [need("temporal"), *args, "--address", self.address]
        return subprocess.run(argv, env={"HOME": str(self._folder)}, capture_output=True, text=True)

    def stop(self):
        self._process.kill()
        self._process.wait()


class Cluster:
    """`args` sends a run of `project` to this cluster. Each worker has a home of its own."""

    def __init__(self, project, server):
        self.project, self.server, self.workers = project, server, []
        self.remote = project.stage / "remote.git"
        self._where = ("--temporal", server.address, "--task-queue", project.root.parent.name)
        self.args = ("--engine", "temporal", "--remote", str(self.remote), *self._where)
        project.git("init", "-q", "--bare", self.remote)

    def push(self):
        self.project.git("push", "-q", self.remote, "HEAD")

    def pull(self):
        self.project.git("pull", "-q", "--ff-only", self.remote, "main")

    def add_workers(self, count, cwd=None, **variables):
        added = []
        for number in range(len(self.workers), len(self.workers) + count):
            env = {
                "TREADLE_HOME": str(self.project.home / f"worker{number}"),
                "WORKER": str(number),
                **variables,
            }
            added.append(
                self.project.start("worker", *self._where, cwd=cwd or self.project.stage, env=env)
            )
        self.workers += added
        for worker in added:
            assert "is ready" in worker.stdout.readline(), worker.stderr.read()

    def subjects(self):
        return self.project.git("-C", self.remote, "log", "--reverse", "--format=%s").splitlines()[
            1:
        ]

    def refs(self):
        return self.project.git("-C", self.remote, "for-each-ref", "--format=%(refname)").split()

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.communicate()
