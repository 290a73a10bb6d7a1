"""`treadle init` proposes settings from what a repository holds, and saves the chosen ones."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from treadle.config import detect, loop, options, starter
from treadle.core.errors import TreadleError
from treadle.core.text import replace_undecodable
from treadle.notebook import memory
from treadle.sources import discover
from treadle.store.project import Project
from treadle.system.files import write_atomically
from treadle.system.git import Git
from treadle.wiring.sandbox import why_unavailable
from treadle.workspaces.dependencies.folders import installed_folders
from treadle.workspaces.files import disk
from treadle.workspaces.git.ignored_paths import ignored_in

_KEYS = ("source", "commit", "gates", "sandbox", "carry", "setup")
_MAX_FILES = 20_000
_DEPENDENCY_FOLDERS = ("node_modules", "venv")
LoopState = Literal["absent", "present", "foreign"]


@dataclass
class Setup:
    """These are the proposed settings, which the user may change before they are saved."""

    backlogs: list[str]
    """These files and folders look like backlogs."""
    source: str
    gates: list[str]
    loop: LoopState
    """This is the state of `.loop/config.json`. A foreign one belongs to another tool."""
    inherited: list[str]
    """`.loop/config.json` sets these keys, so treadle.toml must not override them."""
    commit: bool
    sandbox_error: TreadleError | None
    """This says why the sandbox does not work on this machine."""
    carry: list[str]
    setup: str
    """Like `carry`, this has an effect only in a run with worktrees."""

    @property
    def sandbox(self) -> bool:
        return self.sandbox_error is None


def propose(project: Project) -> Setup:
    loop_options = loop.read_file(project.root)
    inherited = [key for key in _KEYS if key in loop_options]
    candidates = [] if "source" in inherited else discover(project.root)
    # TOML cannot hold a name that is not text.
    backlogs = [name for name in candidates if replace_undecodable(name) == name]
    loop_state: LoopState = "absent"
    if loop_options:
        loop_state = "present"
    elif os.path.lexists(project.root / loop.FILE):
        loop_state = "foreign"
    ignored = _ignored_paths(project)
    files = (path for path in _project_files(project) if replace_undecodable(path) == path)
    return Setup(
        backlogs=backlogs,
        source=backlogs[0] if backlogs else "",
        gates=[] if "gates" in inherited else detect.gates(project.root, files, ignored),
        loop=loop_state,
        inherited=inherited,
        commit=loop_options.get("commit", True),
        sandbox_error=why_unavailable(project.root),
        carry=detect.carry(ignored),
        setup=detect.setup(project.root, ignored),
    )


def _ignored_paths(project: Project) -> list[str]:
    """Return the ignored paths that TOML can hold, apart from installed dependencies."""
    try:
        ignored = ignored_in(project.root) if project.in_git else []
    except TreadleError:  # `doctor` says what is wrong with git.
        return []
    installed = installed_folders(project.root, ignored).keys()
    return [
        path
        for path in ignored
        if replace_undecodable(path) == path and installed.isdisjoint(disk.folders(path))
    ]


def is_configured(project: Project) -> bool:
    return os.path.lexists(project.root / options.FILE)


def additions(project: Project, setup: Setup) -> list[str]:
    """Return a line of TOML for each proposed setting that the existing treadle.toml lacks."""
    configured = options.read_file(project.root)
    wanted = {key: getattr(setup, key) for key in _KEYS if key not in setup.inherited}
    return [
        starter.setting(key, value)
        for key, value in wanted.items()
        if value and key not in configured
    ]


def save(project: Project, setup: Setup) -> bool:
    """Write treadle.toml. If the file exists by now, leave it as it is and return False."""
    text = starter.text(
        setup.source,
        setup.commit,
        setup.gates,
        setup.inherited,
        setup.sandbox,
        setup.carry,
        setup.setup,
    )
    return _create(project.root / options.FILE, replace_undecodable(text))


def save_rubrics(project: Project) -> dict[str, list[str]]:
    """Add the files that `.loop/` lacks, and return each rubric's globs."""
    rubrics = starter.globs(_project_files(project))
    memory.start(project.root)
    for name, text in starter.loop_files(rubrics).items():
        _create(project.root / name, text)
    return rubrics


def _create(path: Path, text: str) -> bool:
    """Write the file unless it exists, and return whether it was written."""
    if os.path.lexists(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
    return True


def _project_files(project: Project) -> list[str]:
    if project.in_git:
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        with suppress(TreadleError):  # `doctor` says what is wrong with git.
            return Git(project.root).run(*listing, check=False).fields
    return list(islice(_file_names(project.root), _MAX_FILES))


def _file_names(root: Path) -> Iterator[str]:
    for _, folders, names in os.walk(root):
        folders[:] = [
            name for name in folders if not name.startswith(".") and name not in _DEPENDENCY_FOLDERS
        ]
        yield from names
