"""Putting back the hooks, git's configuration, and protected files that no snapshot holds."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.workspaces import disk, git_settings, task_state, user_refs
from treadle.workspaces.backups import Backup
from treadle.workspaces.file_stamps import ProtectedBackups
from treadle.workspaces.hook_setup import ProjectHooks, active_hooks
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import signature
from treadle.workspaces.task_state import Interruption, Memo, SharedSetup


class Protector:
    """Each method that restores returns violations, and adds anything else to `notes`."""

    def __init__(self, repo: Repository, notes: list[str]) -> None:
        self._repo = repo
        self._notes = notes
        self.backups = ProtectedBackups(repo.private / "protected")
        self._read_at: tuple[int, int] | None = None
        self._hooks_path = ""
        self._hooks_folder = repo.hooks
        self.accepted_setup = False
        """The last restore left hooks in place that the project's own set-up had installed."""

    def _read_config(self) -> None:
        if self._read_at != (now := signature(self._repo.config)):
            asked = ("config", "--local", "--default=", "--get", "core.hooksPath")
            self._hooks_path = self._repo.git.run(*asked).text
            self._hooks_folder = self._repo.find_hooks()
            self._read_at = now

    def hooks_folder(self) -> Path:
        """Return the folder from which git runs hooks."""
        self._read_config()
        return self._hooks_folder

    def hooks_path(self) -> str:
        """Return the repository's own core.hooksPath."""
        self._read_config()
        return self._hooks_path

    def hooks(self) -> list[str]:
        folder = self.hooks_folder()
        return [str(folder)] if folder.is_dir() or not folder.exists() else []  # Or /dev/null.

    def restore(self, noted: Memo, left: Interruption | None = None) -> list[str]:
        """Undo what has changed since `noted`, but not what the user did after an interruption."""
        self.accepted_setup = False
        is_users_config = disk.changed_after(self._repo.config, left.at_ns if left else None)
        violations = self.restore_files(noted, left)
        return violations if is_users_config else violations + self._restore_hooks_path(noted)

    def restore_files(self, noted: Memo, left: Interruption | None = None) -> list[str]:
        self._notes += git_settings.restore(
            self._repo, noted.settings, left.settings if left else {}
        )
        until_ns = left.at_ns if left else None
        if not (changed := self.backups.changed(noted.watched, noted.seals, until_ns)):
            return []
        root, backup = self._repo.root, Backup(self._repo)
        project = ProjectHooks(self._repo, noted.base.head or "HEAD")
        violations: list[str] = []
        reinstalled: list[str] = []
        for path in changed:
            file, was = Path(path), noted.seals.get(path)
            is_hook = file.parent == self.hooks_folder() or str(file.parent) == noted.hooks_folder
            is_setup = is_hook and project.wrote(file, is_new=was is None)
            if is_setup and was is None:
                self.accepted_setup = True
                continue
            name = str(file.relative_to(root if file.is_relative_to(root) else "/"))
            self.backups.put_back(path, was, backup.place(name))
            (reinstalled if is_setup else violations).append(os.path.relpath(path, root))
        if reinstalled:
            self._notes.append(
                f"the hook {some(reinstalled)} was installed again in another version. "
                f"Yours was put back (see {backup.folder})."
            )
        if not violations:
            return []
        return [
            f"it changed the protected {some(violations)}, which was put back (see {backup.folder})"
        ]

    def _restore_hooks_path(self, noted: Memo) -> list[str]:
        was, now = noted.hooks_path, self.hooks_path()
        if now == was:
            return []
        is_setup = bool(now) and ProjectHooks(self._repo, noted.base.head or "HEAD").has_folder(now)
        active = active_hooks(Path(noted.hooks_folder)) if noted.hooks_folder else set()
        if is_setup and active <= active_hooks(self.hooks_folder()):
            self.accepted_setup = True
            return []
        setting = ("core.hooksPath", was) if was else ("--unset-all", "core.hooksPath")
        self._repo.git.run("config", "--local", *setting)
        if not is_setup:
            return ["it changed core.hooksPath, which was put back"]
        self._notes.append(
            f"it set core.hooksPath to {now}. That was put back, as it would turn off your hooks."
        )
        return []


class SharedSetupGuard:
    """Worktrees share their hooks, so a change to one is held against every task then at work.

    They also share git's configuration and the refs, which are watched here too.
    """

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._notes: list[str] = []
        self._protector = Protector(repo, self._notes)
        self._lock = threading.Lock()
        self._excused = 0
        self._incidents: list[str] = []
        earlier = task_state.load(repo.private, SharedSetup)
        if earlier and earlier.left:
            undone = self._protector.restore(earlier.noted, earlier.left)
            self._notes += (f"before the interruption, {violation}." for violation in undone)
        self._noted = self._note()

    def _note(self) -> Memo:
        repo, protector = self._repo, self._protector
        watched = protector.hooks()
        noted = Memo(
            Baseline("", "", ""),
            watched=watched,
            seals=protector.backups.seal(watched),
            hooks_path=protector.hooks_path(),
            hooks_folder=str(protector.hooks_folder()),
            settings=git_settings.read(git_settings.shared_files(repo)),
            refs=user_refs.read(repo, repo.branch()),
        )
        task_state.save(repo.private, SharedSetup(noted))
        return noted

    def hooks_folder(self) -> Path:
        """Return the folder from which git runs hooks in the user's own tree."""
        with self._lock:
            return self._protector.hooks_folder()

    def incidents(self) -> list[str]:
        """All so far, with any that has just been found and undone."""
        with self._lock:
            if not self._excused:
                self._incidents += self._protector.restore(self._noted)
                self._name_damaged_refs()
                if self._protector.accepted_setup:
                    self._noted = self._note()
            return list(self._incidents)

    def _name_damaged_refs(self) -> None:
        refs = self._noted.refs
        if damaged := user_refs.damaged(self._repo, refs):
            self._notes.append(user_refs.describe(refs, damaged))
            for name in damaged:
                del refs[name]

    def take_notes(self) -> list[str]:
        with self._lock:
            notes = list(self._notes)
            self._notes.clear()
        return notes

    def close(self) -> None:
        task_state.discard(self._repo.private, SharedSetup)

    @contextmanager
    def allowing_changes(self) -> Iterator[None]:
        """For the set-up command, which may well install hooks."""
        self.incidents()
        with self._lock:
            self._excused += 1
        try:
            yield
        finally:
            with self._lock:
                self._excused -= 1
                self._noted = self._note()
