"""These helpers work out an agent's `AgentAccess` from the environment that the agent will have."""

import os
from contextlib import suppress
from pathlib import Path

from treadle.agents import session_files
from treadle.core.hosts import join_port, split_url
from treadle.system.process import ProcessSpec


def variable(spec: ProcessSpec, name: str) -> str:
    """Return the value that the variable has for the agent, or "" if it is not set."""
    return spec.env.get(name, os.environ.get(name, ""))


def folder(spec: ProcessSpec, name: str, default: str) -> Path:
    """Return the folder that the variable `name` gives, or else `default` in the home folder."""
    moved = session_files.folder_from_variable(spec, name)
    return moved or session_files.home_folder(spec) / default


def hosts_from_variables(spec: ProcessSpec, *names: str) -> list[str]:
    """Return HOST:PORT for each of these variables that holds a service's base URL."""
    return hosts_of_urls(*(variable(spec, name) for name in names))


def hosts_of_urls(*urls: str) -> list[str]:
    """Return HOST:PORT for each URL. One without a scheme is taken to use HTTPS.

    A URL that is empty or malformed is left out, because the agent cannot reach it either.
    """
    hosts = []
    for url in map(str.strip, urls):
        with suppress(ValueError):
            host, port = split_url(url if "://" in url else f"https://{url}")
            if host:
                hosts.append(join_port(host.lower(), port))
    return hosts
