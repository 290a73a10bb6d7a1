"""A project is the repository, or the plain folder, in which a command is run."""

import os
from functools import cached_property
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.profiles import PROFILES
from treadle.core.text import join_names, replace_undecodable
from treadle.store import identity
from treadle.store.journal import Journal, Run
from treadle.store.paths import Home
from treadle.system.secrets import Secrets


class Project:
    def __init__(self, cwd: Path | None = None) -> None:
        self.cwd = (cwd or Path.cwd()).resolve()
        # The root is found as git finds it, but without starting git, since `status` must be quick.
        root = next(filter(_is_repository, (self.cwd, *self.cwd.parents)), None)
        self.in_git = root is not None
        self.root = root or self.cwd
        self.tree = replace_undecodable(str(self.root))
        """The journal keeps the project's records under this name."""
        self.home = Home()
        self._is_writable = False

    @cached_property
    def journal(self) -> Journal:
        """Return the journal for reading. This creates no file."""
        return self._attached(Journal(self.home.journal, create=False), register=False)

    def writable_journal(self) -> Journal:
        if not self._is_writable:
            self.journal = self._attached(Journal(self.home.journal), register=True)
            self._is_writable = True
        return self.journal

    def _attached(self, journal: Journal, *, register: bool) -> Journal:
        if self.in_git:
            identity.attach_records(journal, self.root, self.tree, register=register)
        return journal

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets.of_project(self.root)

    def runs(self) -> list[Run]:
        """Return this project's runs, newest first."""
        return self.journal.runs(self.tree)

    def find_run(self, prefix: str | None) -> Run:
        """Return the run whose id starts with `prefix`, or else the latest run."""
        runs = self.runs()
        if prefix and not any(run.id.startswith(prefix) for run in runs):
            runs += [run for run in self.journal.runs(None) if PROFILES[run.kind].machine_wide]
        if not runs:
            raise TreadleError(f"no run has been made in {self.root}", "Start one: treadle run")
        matches = [run for run in runs if run.id.startswith(prefix)] if prefix else runs[:1]
        if len(matches) != 1:
            subject = "several runs have" if matches else "no run has"
            ids = join_names([run.id for run in matches or runs])
            raise TreadleError(
                f'{subject} an id that starts with "{prefix}"', f"Choose from: {ids}"
            )
        return matches[0]

    def of(self, run: Run) -> "Project":
        """Return the project in which `run` was made."""
        return self if run.tree == self.tree else Project(Path(run.tree))

    def is_remote(self, run: Run) -> bool:
        """Tell whether the run is on Temporal."""
        return self.home.workflow_ref(run.id).exists()


def _is_repository(folder: Path) -> bool:
    return os.path.isfile(folder / ".git" / "HEAD") or os.path.isfile(folder / ".git")
