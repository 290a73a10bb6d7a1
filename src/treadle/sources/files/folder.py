"""A folder of files that each hold one task or a list, in any mix of formats."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from threading import RLock
from typing import Literal

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Backlog, Task
from treadle.ports import Mark
from treadle.sources.files import backlog_md, folder_file, layout
from treadle.sources.files.folder_file import FolderFile, status_folder, with_status_folder
from treadle.sources.files.list_file import ListFile
from treadle.sources.formats.filenames import MARKDOWN
from treadle.sources.limits import check_count, check_depth, check_size
from treadle.sources.tasks.entries import FLAG_SEPARATOR, Entry
from treadle.sources.tasks.linking import LinkedTasks
from treadle.sources.tasks.slots import most_used_words, words_for_marks
from treadle.sources.tasks.statuses import replace_status_word, state_of_status, state_of_word
from treadle.sources.text.content import (
    Content,
    Stamp,
    read_content,
    reliable_stamp,
    unreadable_error,
)
from treadle.sources.text.document import Edit, decode
from treadle.system.files import write_atomically


class FolderSource:
    local = True
    marks: Literal["always", "committed", "never"] = "always"

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self._board = backlog_md.find(path)
        if self._board and self._board.folder != path:
            # Blockers that are finished are kept in completed/, beside tasks/.
            path, name = self._board.folder, os.path.normpath(f"{name}/..")
        self._path = path
        self._prefix = "" if name == "." else f"{name}/"
        self._pages: dict[str, FolderFile] = {}
        self._listed: dict[str, tuple[Stamp | None, list[str], list[str]]] = {}
        self._held_tasks: set[str] = set()
        self._tasks: list[tuple[FolderFile, int]] = []
        self._status_folders: list[str] = []
        self._linked = LinkedTasks([])
        self._backlog: Backlog | None = None
        self._lock = RLock()

    def read(self) -> Backlog:
        with self._lock:
            known, found = self._pages, self._scan()
            same = len(found) == len(known) and all(known.get(p) is found[p] for p in found)
            if not (same and self._backlog):
                self._pages, self._backlog = found, None
                self._backlog = self._link()
            return self._backlog

    def mark(self, task_id: str, mark: Mark) -> None:
        with self._lock:
            self.read()
            marks: dict[str, dict[int, Mark]] = defaultdict(dict)
            for index, new in self._linked.marks(task_id, mark, self.name).items():
                page, at = self._tasks[index]
                marks[page.path][at] = new
            for path, changes in marks.items():
                self._mark_page(self._pages[path], changes)

    def unmark(self, was: Task) -> None:
        with self._lock:
            self.read()
            page, at = self._tasks[self._linked.index(was.id, self.name)]
            before = was.location.rpartition(":")[0].removeprefix(self._prefix)
            # Only the status folder is put back: a new name for the file is not a mark.
            moved = os.path.join(os.path.dirname(before), os.path.basename(page.path))
            path = page.path if status_folder(before)[0] == status_folder(page.path)[0] else moved
            self._check_free(page, path)
            if page.listing:
                page.listing.unmark(self._path / page.path, at, was)
            else:
                entry = page.entries[0]
                release = entry.release_edits if was.status == "open" else ()
                self._edit(page, [*entry.write(was.status_text), *release])
            self._move(page, path)

    def owns(self, path: Path) -> bool:
        real, base = Path(os.path.realpath(path.parent), path.name), os.path.realpath(self._path)
        if not real.is_relative_to(base) or not layout.includes(self._path, real.relative_to(base)):
            return False
        name = real.relative_to(base).as_posix()
        if self._board:
            return backlog_md.includes(name)
        return name.lower().endswith(MARKDOWN) or name in self._held_tasks or layout.is_list(name)

    def _scan(self) -> dict[str, FolderFile]:
        """One `stat` for each file and folder; only what has changed is read."""
        found: dict[str, FolderFile] = {}
        self._status_folders = []
        paths = []
        for path in self._walk("", found):
            paths.append(path)
            check_count(len(paths), self.name)
        size, base = 0, f"{self._path}/"
        for path in paths:
            known, name = self._pages.get(path), self._prefix + path
            try:
                content = read_content(base + path, name, known.content if known else None)
            except TreadleError as error:
                if path.lower().endswith(MARKDOWN) or layout.looks_like_work(path):
                    found[path] = self._broken(path, error)
                continue
            check_size(size := size + len(content.raw), self.name)
            if known and known.content and known.content.raw == content.raw:
                known.content, found[path] = content, known
            else:
                own = self._board.states if self._board else {}
                found[path] = folder_file.parse(path, name, self._path / path, content, own)
        return found

    def _walk(self, folder: str, found: dict[str, FolderFile]) -> Iterator[str]:
        check_depth(folder.count("/"), self.name)
        now, known = reliable_stamp(f"{self._path}/{folder}"), self._listed.get(folder)
        if not (now and known and known[0] == now):
            try:
                files, folders = layout.contents(self._path / folder)
            except OSError as error:
                if not folder:
                    raise unreadable_error(self.name, error) from error
                found[folder] = self._broken(folder, unreadable_error(self._prefix + folder, error))
                return
            files = [folder + name for name in files]
            files = list(filter(backlog_md.includes, files)) if self._board else files
            known = self._listed[folder] = now, files, folders
        yield from known[1]
        for name in known[2]:
            self._status_folders += [folder + name] if state_of_word(name) else []
            yield from self._walk(f"{folder}{name}/", found)

    def _broken(self, path: str, error: TreadleError) -> FolderFile:
        page = folder_file.broken(path, error)
        return self._pages[path] if self._pages.get(path) == page else page

    def _link(self) -> Backlog:
        ordered = sorted(self._pages.values(), key=_listing_order)
        self._tasks = [(page, at) for page in ordered for at in range(len(page.entries))]
        self._held_tasks.update(page.path for page in ordered if page.entries)
        check_count(len(self._tasks), self.name)
        readings = [page.listing.reading for page in ordered if page.listing]
        errors = [page.error for page in ordered if page.error]
        errors += [error for reading in readings for error in reading.errors]
        if not self._tasks:
            raise TreadleError(
                f"{self.name}: no tasks found" + (f": {errors[0]}" if errors else ""),
                "Looked for one Markdown file for each task, such as 01-login.md, and for lists"
                " such as tasks.md or tasks.yaml. READMEs, PRDs and notes do not count.",
            )
        self._linked = self._linked.updated(list(_entries(ordered)))
        forms = {page.listing.format if page.listing else "" for page in ordered if page.entries}
        form = "backlog-md" if self._board else forms.pop() if len(forms) == 1 else "mixed-folder"
        warnings = [warning for reading in readings for warning in reading.warnings]
        warnings += self._linked.warnings
        tasks = tuple(self._linked.tasks)
        return Backlog(form or "issue-folder", tasks, tuple(warnings), tuple(errors))

    def _mark_page(self, page: FolderFile, marks: dict[int, Mark]) -> None:
        path = (
            self._destination(page.path, marks[0])
            if page.is_single_task and 0 in marks
            else page.path
        )
        self._check_free(page, path)
        entry = page.entries[0]
        if page.listing:
            listing = self._in_own_words(page.listing) if page.is_single_task else page.listing
            if entry.task.status_text or path == page.path:
                after = listing.mark(self._path / page.path, marks)
                self._pages[page.path] = folder_file.listed(
                    page.path, Content(after.document.raw), after
                )
                self._backlog = None
        else:
            text, new = entry.task.status_text, marks[0]
            if state_of_status(text) != new and (text or (status_folder(path)[1] or "open") != new):
                self._edit(page, entry.write(words_for_marks(text, self._usual())[new]))
        self._move(page, path)

    def _usual(self) -> dict[Mark, str]:
        """The folder's own word for each status."""
        singles = (page.entries[at].task for page, at in self._tasks if page.is_single_task)
        used = most_used_words(task.status_text.partition(FLAG_SEPARATOR)[0] for task in singles)
        return used | self._board.words if self._board else used

    def _in_own_words(self, listing: ListFile) -> ListFile:
        """A file with one record cannot know what the others call each status."""
        entry, usual = listing.reading.entries[0], self._usual()
        entry.words = {
            mark: replace_status_word(text, usual[mark])
            if mark in usual and state_of_status(text.partition(FLAG_SEPARATOR)[0])
            else text
            for mark, text in (entry.words or {}).items()
        }
        return listing

    def _destination(self, path: str, mark: Mark) -> str:
        """Where the folder's habit puts a file with that status."""
        filed = status_folder(path)[1]
        if filed == mark:
            return path
        if self._board:
            return with_status_folder(path, "tasks") if filed else path
        names = [os.path.basename(folder) for folder in sorted(self._status_folders)]
        moves = [with_status_folder(path, name) for name in names if state_of_word(name) == mark]
        for move in moves:
            if any(move.startswith(f"{folder}/") for folder in self._status_folders):
                return move
        if mark == "done" and moves:
            return moves[0]
        if filed in ("done", "held", "started") and mark != "done":
            return (
                self._destination(path, "open")
                if mark == "started"
                else with_status_folder(path, "")
            )
        return path

    def _check_free(self, page: FolderFile, path: str) -> None:
        if path != page.path and os.path.lexists(self._path / path):
            raise TreadleError(
                f"{self._prefix}{page.path}: cannot be moved, because {self._prefix}{path} exists",
                "Rename or remove one of the two.",
            )

    def _edit(self, page: FolderFile, edits: list[Edit]) -> None:
        if edits and page.content:
            document = decode(page.content.raw, self._prefix + page.path)
            write_atomically(self._path / page.path, document.with_edits(edits).raw)

    def _move(self, page: FolderFile, path: str) -> None:
        old, new = self._path / page.path, self._path / path
        try:
            if path != page.path:
                new.parent.mkdir(parents=True, exist_ok=True)
                old.rename(new)
        except OSError as error:
            raise TreadleError(
                f"{self._prefix}{page.path}: cannot be moved to {path}: {error.strerror}",
                "Check the folder's permissions, then try again.",
            ) from error


def _entries(ordered: list[FolderFile]) -> Iterator[Entry]:
    """Among tasks of one rank, each list goes whole and in turn."""
    count = lists = 0
    for page in ordered:
        lists += not page.is_single_task
        for entry in page.entries:
            if page.listing:
                entry = copy(entry)
                if entry.parent_index is not None:
                    entry.parent_index += count
                if not page.is_single_task:
                    rank, *rest = entry.task.priority
                    entry.task = replace(entry.task, priority=(rank, lists, *rest))
            yield entry
        count += len(page.entries)


def _listing_order(page: FolderFile) -> tuple[str, str, str]:
    """By feature and name, so that moving a file to done/ changes neither order nor ids."""
    name = re.sub(r"\d+", lambda number: number[0].zfill(12), page.path.rpartition("/")[2])
    return page.entries[0].scope if page.entries else "", name, page.path
