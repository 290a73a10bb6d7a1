"""This module finds what a task has done to the ignored files on which a gate could depend.

A file was touched during the task if its ctime says so, because no program can set that back.
"""

import os
import stat
from collections.abc import Iterator, Mapping

from treadle.core.results import Baseline
from treadle.ports import IgnoredChanges
from treadle.system.git import Change
from treadle.workspaces.dependencies.folders import list_ignored
from treadle.workspaces.files import byproducts
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records.inventory import OwnFiles
from treadle.workspaces.records.task_state import TaskStart


class IgnoredChangeFinder:
    def __init__(self, checkout: Checkout, own: OwnFiles) -> None:
        self._checkout = checkout
        self._root = checkout.repo.root
        self._own = own

    def find(self, base: Baseline, tree: str) -> IgnoredChanges:
        start = self._checkout.start_of(base)
        if not start.began_ns:  # The record of the task's start is lost.
            return IgnoredChanges()
        changes = self._checkout.snapshots.diff(base.tree, tree)
        ignored = list_ignored(self._root, self._checkout.ignored_paths(base), self._is_own)
        files = {*self._written(start, ignored.others, changes), *self._deleted(start)}
        return IgnoredChanges(sorted(files))

    def _is_own(self, path: str) -> bool:
        return self._own.includes(path) or self._own.is_state(self._root / path)

    def _written(
        self, start: TaskStart, present: Mapping[str, os.stat_result], changes: Mapping[str, Change]
    ) -> Iterator[str]:
        may_have_compiled = any(map(byproducts.needs_compiling, changes))
        for path, status in present.items():
            if stat.S_ISDIR(status.st_mode):
                continue
            if path in changes:  # The task has stopped tracking the file, so the commit lacks it.
                yield path
            elif (
                status.st_ctime_ns < start.began_ns
                or ".egg-info/" in path
                or (may_have_compiled and byproducts.is_compiled(self._root, path))
            ):
                continue
            elif not self._is_as_recorded(start, path, status):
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
            if not (self._is_own(path) or byproducts.is_left_by_tools(self._root, path + slash)):
                yield path
