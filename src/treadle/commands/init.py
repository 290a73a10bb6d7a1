"""Setting a repository up: what to propose, and saving what was chosen."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from treadle.config import detect, loop, options, starter
from treadle.core.text import replace_undecodable
from treadle.notebook import memory
from treadle.sources import discover
from treadle.store.project import Project
from treadle.system.files import write_atomically
from treadle.system.git import Git

_KEYS = ("source", "commit", "gates")
_MOST_FILES = 20_000


@dataclass
class Setup:
    backlogs: list[str]
    source: str
    gates: list[str]
    loop: Literal["absent", "present", "foreign"]
    inherited: list[str]
    """The keys that `.loop/config.json` settles, and that treadle.toml must not shadow."""
    commit: bool


def propose(project: Project) -> Setup:
    exists, theirs = os.path.lexists(project.root / loop.FILE), loop.read_file(project.root)
    inherited = [key for key in _KEYS if key in theirs]
    candidates = [] if "source" in inherited else discover(project.root)
    # TOML cannot hold a name that is not text.
    found = [name for name in candidates if replace_undecodable(name) == name]
    return Setup(
        backlogs=found,
        source=found[0] if found else "",
        gates=[] if "gates" in inherited else detect.gates(project.root),
        loop="present" if theirs else "foreign" if exists else "absent",
        inherited=inherited,
        commit=theirs.get("commit", True),
    )


def is_configured(project: Project) -> bool:
    return os.path.lexists(project.root / options.FILE)


def additions(project: Project, setup: Setup) -> list[str]:
    """The lines of `setup` that the existing treadle.toml has no setting for."""
    configured = options.read_file(project.root)
    wanted = {key: getattr(setup, key) for key in _KEYS if key not in setup.inherited}
    return [
        starter.setting(k, value) for k, value in wanted.items() if value and k not in configured
    ]


def save(project: Project, setup: Setup) -> bool:
    """Returns False if there is a treadle.toml by now, which then stays as it is."""
    text = starter.text(setup.source, setup.commit, setup.gates, setup.inherited)
    return _create(project.root / options.FILE, replace_undecodable(text))


def save_rubrics(project: Project) -> dict[str, list[str]]:
    """Adds what `.loop/` lacks. Returns each rubric's globs."""
    rubrics = starter.globs(_files(project))
    memory.start(project.root)
    for name, text in starter.loop_files(rubrics).items():
        _create(project.root / name, text)
    return rubrics


def _create(path: Path, text: str) -> bool:
    if os.path.lexists(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
    return True


def _files(project: Project) -> list[str]:
    if project.in_git:
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return Git(project.root).run(*listing, check=False).fields
    return list(islice(_walk(project.root), _MOST_FILES))


def _walk(root: Path) -> Iterator[str]:
    for _, folders, names in os.walk(root):
        folders[:] = [f for f in folders if f[0] != "." and f not in ("node_modules", "venv")]
        yield from names
