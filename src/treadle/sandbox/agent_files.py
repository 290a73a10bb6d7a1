"""This module prepares an agent's own files, so that mounts can protect them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from treadle.system.confinement import AgentAccess


def private_paths(agent: AgentAccess) -> Iterator[Path]:
    """Yield the paths that no other process may read."""
    yield from agent.state
    yield from (path for path in settings_of(agent) if not _is_in_state(agent, path))


def settings_of(agent: AgentAccess) -> list[Path]:
    return [*agent.settings_files, *agent.settings_folders, *agent.optional_settings]


def create_missing(agent: AgentAccess) -> None:
    """Create the agent's state folders, and an empty version of each setting that they lack.

    A mount needs a path that exists. Without one, the agent could write its own hooks there.
    """
    for folder in (*agent.state, *agent.temporary):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in (*agent.settings_files, *agent.settings_folders):
        if not _is_in_state(agent, path):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            if path in agent.settings_folders:
                path.mkdir()
            else:
                with path.open("x", encoding="utf-8") as file:
                    file.write("{}\n" if path.suffix == ".json" else "")


def _is_in_state(agent: AgentAccess, path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in agent.state)
