"""This module decides which of Treadle's environment variables a confined process does not get."""

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from treadle.system.confinement import Access
from treadle.system.secret_values import URL_PASSWORD, is_secret_name, secrets_in

SOCKET_VARIABLES = (
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "DOCKER_HOST", "CONTAINER_HOST"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
    *("TMUX", "TMUX_PANE", "GIT_ASKPASS", "SSH_ASKPASS", "VSCODE_IPC_HOOK_CLI", "WSL_INTEROP"),
)
"""These variables lead to sockets that the built-in sandbox hides."""
_SET_BY_GIT = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_CONFIG_PARAMETERS"),
    *("GIT_EDITOR", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"),
)


def withheld(
    env: Mapping[str, str], allowed: Sequence[str], access: Access, also: Sequence[str] = ()
) -> list[str]:
    """Return the names of the secret-looking variables in `env`, and those that `also` names.

    The `allowed` patterns and the agent's login are left out. So is a variable that Treadle itself
    has set for the process, since a task's title may look like anything.
    """
    names = [
        name
        for name, value in env.items()
        if os.environ.get(name) == value
        and (name in also or _looks_secret(name, value))
        and not _is_allowed(name, allowed, access)
    ]
    if any(name.startswith("GIT_CONFIG_VALUE_") for name in names):
        names.append("GIT_CONFIG_COUNT")  # git would refuse to start with one value missing.
    return names


def needed(env: Mapping[str, str], allowed: Sequence[str], access: Access) -> list[str]:
    """Return the names of the variables that a container must get, since it inherits none.

    Treadle has set them for the process, the user has allowed them, or the agent logs in or finds
    its state with them. An image has its own PATH.
    """
    state = access.agent.state if access.agent else ()
    names = [
        name
        for name, value in env.items()
        if (os.environ.get(name) != value and name != "PATH")
        or _is_allowed(name, allowed, access)
        or (name.endswith(("_HOME", "_DIR")) and any(path.is_relative_to(value) for path in state))
    ]
    names += _SET_BY_GIT if access.is_commit_hook else ()
    return sorted(set(filter(str.isidentifier, names)))


def _looks_secret(name: str, value: str) -> bool:
    # A password may be too short to mask. One for localhost is usually a test database's.
    has_password = URL_PASSWORD.search(value) and not re.search(r"@(?:localhost|127\.)", value)
    return bool(is_secret_name(name) or has_password or secrets_in(name, value))


def _is_allowed(name: str, allowed: Sequence[str], access: Access) -> bool:
    patterns = (*allowed, *(access.agent.variables if access.agent else ()))
    return any(fnmatchcase(name, pattern) for pattern in patterns)
