"""This package lets a process with no network of its own reach the listed hosts, and no others.

The process runs in a new network namespace, behind `prefix.py`. That script opens listening
sockets on the namespace's loopback and sends them to Treadle, whose threads accept on them and
connect onwards from the machine's own network. One socket is an HTTP proxy. The others stand for
the ports of the machine's `localhost`.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from treadle.core.hosts import AllowedHost
from treadle.sandbox.network.allow_list import AllowList
from treadle.sandbox.network.loopback import plan_ports
from treadle.sandbox.network.server import Server
from treadle.sandbox.network.upstream import Upstreams
from treadle.sandbox.network.variables import proxy_variables


@dataclass(frozen=True)
class Network:
    prefix: Sequence[str]
    """These arguments go before the command, inside the new network namespace."""
    env: Mapping[str, str | None]
    """These variables must be set for the command, or removed if their value is None."""
    readable: Sequence[Path]
    """The prefix needs to read these paths."""
    _allow_list: AllowList

    @property
    def refused(self) -> Sequence[str]:
        """Return each HOST:PORT that has been refused so far, once and in order."""
        return self._allow_list.refused()

    @property
    def was_used(self) -> bool:
        """Tell whether any process has tried a listed host."""
        return bool(self._allow_list.passed)


@contextmanager
def restricted_network(
    hosts: Sequence[str], env: Mapping[str, str], folder: Path
) -> Iterator[Network]:
    """Serve the processes that start with the network's prefix, until the block ends.

    `env` is Treadle's environment, which may name the user's own proxy. `folder` is private and
    empty, and has the same path inside the sandbox, where it may be read-only.
    """
    allowed = [AllowedHost.parse(host) for host in hosts]
    allow_list = AllowList(allowed)
    upstreams = Upstreams(env)
    proxy_port, addresses = plan_ports(allowed)
    socket_path = folder / "network.sock"
    python = Path(sys.executable).resolve()
    script = Path(__file__).resolve().with_name("prefix.py")
    arguments = (python, "-I", "-S", script, socket_path, proxy_port, *addresses, "--")
    readable = [script, python, Path(os.__file__).resolve().parents[1]]
    if (venv_settings := python.parents[1] / "pyvenv.cfg").exists():
        readable.append(venv_settings)  # A copied interpreter finds its library through this file.
    with closing(Server(socket_path, proxy_port, allow_list, upstreams)):
        yield Network(
            tuple(map(str, arguments)), proxy_variables(proxy_port, env), readable, allow_list
        )
