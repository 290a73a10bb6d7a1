"""This script runs inside the sandbox. It sends listening sockets to Treadle, and runs a command.

    python -I -S prefix.py SOCKET PROXY_PORT [ADDRESS:PORT...] -- COMMAND...

Connections wait in a socket's backlog until Treadle accepts them, so the command can start at once.
The script delays every confined process, so it uses `_signal` and `_socket`, whose public wrappers
take as long to import as Python takes to start.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import errno
import os
import sys


def listen(host: str, port: int) -> _socket.socket:
    listener = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
    listener.bind((host, port))
    listener.listen(_socket.SOMAXCONN)
    return listener


def send_listeners(socket_path: str, proxy_port: str, *addresses: str) -> None:
    listeners = [listen("127.0.0.1", int(proxy_port))]
    for address in addresses:
        host, _, port = address.rpartition(":")
        try:
            listeners.append(listen(host, int(port)))
        except OSError:
            if host != "::1":  # A machine may have no IPv6.
                raise
    descriptors = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners)
    folder, name = os.path.split(socket_path)
    sender = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    # A socket's path may have 107 bytes at most, and the folder's may be longer.
    sender.connect(f"/proc/self/fd/{os.open(folder, os.O_PATH)}/{name}")
    sender.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])


def execute(command: list[str]) -> None:
    # When Python starts, it ignores these signals, and it may add LC_CTYPE to its environment.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    env = {name: value for name, _, value in entries if name}
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        # Git and bubblewrap both give a script that has no `#!` line to the shell.
        os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command], env)


def main(arguments: list[str]) -> None:
    end = arguments.index("--")
    command = arguments[end + 1 :]
    try:
        send_listeners(*arguments[:end])
    except OSError as error:
        sys.exit(f"treadle-sandbox: The network could not be set up: {error.strerror}.")
    try:
        execute(command)
    except OSError as error:
        sys.exit(f"treadle-sandbox: {command[0]!r} could not be started: {error.strerror}.")


if __name__ == "__main__":
    main(sys.argv[1:])
