"""This module finds what a task has done to the ignored files on which a gate could depend.

A file was touched during the task if its ctime says so, because no program can set that back.

Ignored files stay in the tree when a task is interrupted, so the baseline with which it goes on
already has them. What the task had changed by then is therefore stored under the task's label.
"""

import os
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from treadle.core.results import Baseline
from treadle.ports import IgnoredChanges
from treadle.system.git import Change
from treadle.workspaces.dependencies import node_edits, python_edits, vendor_edits
from treadle.workspaces.dependencies.folders import Kind, installed_folders, list_ignored
from treadle.workspaces.dependencies.index import FolderChanges, InstalledIndex
from treadle.workspaces.dependencies.manifests import Manifests
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records import task_state
from treadle.workspaces.records.inventory import OwnFiles
from treadle.workspaces.records.task_state import EarlierChanges, Interruption, TaskStart

_UNEXPLAINED = {
    "node": node_edits.unexplained,
    "python": python_edits.unexplained,
    "vendor": vendor_edits.unexplained,
}
_MAX_REMEMBERED_TASKS = 50


class IgnoredChangeFinder:
    """This serves the tasks of one working tree, one after another."""

    def __init__(self, checkout: Checkout, own: OwnFiles) -> None:
        self._checkout = checkout
        self._repo = checkout.repo
        self._root = checkout.repo.root
        self._own = own
        self._index = InstalledIndex(self._root, self._repo.private / "installed")
        self._installed: dict[str, Kind] = {}
        self._earlier = task_state.load(self._repo.private, EarlierChanges) or EarlierChanges()
        self.label = ""
        """This names the task that is being worked."""
        self._other_writers: list[tuple[int, int]] = []
        """Between each pair of times, the gates or the user had the tree."""
        self._reported: set[str] = set()
        """These paths stay the task's, even if a gate touches them later."""

    def start_task(self, ignored: list[str]) -> None:
        self._other_writers, self._reported = [], set()
        # The last search may have found folders inside other ignored ones.
        self._index.refresh(installed_folders(self._root, [*ignored, *self._installed]))

    def exclude_time(self, began_ns: int) -> None:
        """Do not count what was written between that time and now as the task's."""
        self._other_writers.append((began_ns, disk.present_time(self._repo.private)))

    @contextmanager
    def excluding_time(self) -> Iterator[None]:
        began_ns = disk.present_time(self._repo.private)
        try:
            yield
        finally:
            self.exclude_time(began_ns)

    def remember(self, base: Baseline, tree: str, label: str) -> None:
        """Store what the task has changed so far, for when it goes on from another baseline."""
        self.label = label
        interruption = task_state.load(self._repo.private, Interruption)
        if interruption and interruption.base == base:
            self._other_writers.append((interruption.at_ns, sys.maxsize))
        found = self.find(base, tree)
        if interruption and interruption.base == base:
            self._other_writers.pop()
        tasks = self._earlier.tasks
        had_changes = tasks.pop(label, None)
        if paths := (*found.files, *found.dependencies):
            tasks[label] = {os.fsencode(path): self._changed_ns(path) for path in paths}
        if paths or had_changes:
            self._earlier = EarlierChanges(dict(list(tasks.items())[-_MAX_REMEMBERED_TASKS:]))
            task_state.save(self._repo.private, self._earlier)

    def remembered(self) -> set[str]:
        """Return the paths that the task changed before an interruption, if they are still so."""
        stored = self._earlier.tasks.get(self.label, {})
        times = {os.fsdecode(name): changed_ns for name, changed_ns in stored.items()}
        return {path for path, changed_ns in times.items() if self._changed_ns(path) == changed_ns}

    def _changed_ns(self, path: str) -> int:
        status = disk.status(self._root / path)
        return status.st_ctime_ns if status else 0

    def find(self, base: Baseline, tree: str) -> IgnoredChanges:
        start = self._checkout.start_of(base)
        if not start.began_ns:  # The record of the task's start is lost.
            return IgnoredChanges()
        changes = self._checkout.snapshots.diff(base.tree, tree)
        ignored = list_ignored(self._root, self._checkout.ignored_paths(base), self._is_state)
        self._installed = ignored.installed
        remembered = self.remembered()
        paths = (*self._written(start, ignored.others, changes), *self._deleted(start), *remembered)
        files = {
            path for path in paths if not (self._is_installed(path) or self._own.includes(path))
        }
        dependencies = set(self._dependencies(start, tree, remembered))
        self._reported |= files | dependencies
        return IgnoredChanges(sorted(files), sorted(dependencies))

    def _is_state(self, path: str) -> bool:
        return self._own.is_state(f"{self._root}/{path}")

    def _is_installed(self, path: str) -> bool:
        return not self._installed.keys().isdisjoint(disk.folders(path))

    def _is_by_task(self, start: TaskStart, path: str, changed_ns: int) -> bool:
        if changed_ns < start.began_ns:
            return False
        is_by_others = any(first <= changed_ns <= last for first, last in self._other_writers)
        return not is_by_others or path in self._reported

    def _written(
        self, start: TaskStart, present: Mapping[str, os.stat_result], changes: Mapping[str, Change]
    ) -> Iterator[str]:
        may_have_compiled = any(map(byproducts.needs_compiling, changes))
        for path, status in present.items():
            if stat.S_ISDIR(status.st_mode) or ".egg-info/" in path:
                continue
            if path in changes:  # The task has stopped tracking the file, so the commit lacks it.
                yield path
            elif self._is_by_task(start, path, status.st_ctime_ns):
                is_rebuilt = may_have_compiled and byproducts.is_compiled(self._root, path)
                if not (is_rebuilt or self._is_as_recorded(start, path, status)):
                    yield path

    def _is_as_recorded(self, start: TaskStart, path: str, status: os.stat_result) -> bool:
        name = os.fsencode(path)
        original = start.inventory.copied.get(name) or start.inventory.uncopied.get(name)
        if original is None or original.mode != status.st_mode:
            return False
        if original.matches(status) or not original.copy:
            return original.matches(status)
        return original.copy == self._checkout.copies.name_of(self._root / path)

    def _deleted(self, start: TaskStart) -> Iterator[str]:
        """Yield the files that are gone, and that Treadle has not put back."""
        for name in self._checkout.unversioned.missing(start):
            path = os.fsdecode(name)
            slash = "/" if stat.S_ISDIR(start.inventory.state(name).mode) else ""
            if not start.was_ignored(path + slash) or byproducts.is_installed(self._root, path):
                continue
            if byproducts.is_left_by_tools(self._root, path + slash):
                continue
            if self._is_by_task(start, path, disk.changed_ns(self._root / path)):
                yield path

    def _dependencies(self, start: TaskStart, tree: str, remembered: set[str]) -> Iterator[str]:
        by_kind: dict[Kind, list[FolderChanges]] = {}
        for folder, kind in self._installed.items():
            changes = self._index.changes(folder, kind, partial(self._is_by_task, start))
            inside = (path for path in remembered if path.startswith(f"{folder}/"))
            changes.written.update(path.removeprefix(f"{folder}/") for path in inside)
            by_kind.setdefault(kind, []).append(changes)
        for kind, folders in by_kind.items():
            if any(changes.written or changes.deleted for changes in folders):
                manifests = Manifests(self._repo, start.base.tree, tree, kind)
                for path in _UNEXPLAINED[kind](folders, manifests):
                    yield str(path.relative_to(self._root))
