"""This module knows the phases of GSD, in which each file such as 01-02-PLAN.md is a task."""

import os
import re
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.sources.files import layout
from treadle.sources.files.dialects import gsd_plan, gsd_summary
from treadle.sources.files.dialects.base import FolderDialect
from treadle.sources.files.dialects.former_keys import read_former_tasks, with_former_text
from treadle.sources.files.dialects.gsd_names import (
    Key,
    Name,
    key_of,
    kind_of,
    name_of,
    summaries_by_plan,
    summary_path,
    words_of,
)
from treadle.sources.files.dialects.recognition import most_files
from treadle.sources.files.folder_file import FolderFile
from treadle.sources.files.listing import FolderTask, Listing, left_out
from treadle.sources.formats import frontmatter
from treadle.sources.formats.file_format import FileFormat
from treadle.sources.formats.records import value_texts
from treadle.sources.tasks import waves
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.statuses import parse_rank, state_of_status, with_status
from treadle.sources.text.document import Document
from treadle.sources.text.tree import NOTHING

_BOOKKEEPING = re.compile(
    r"(?:.*/)?(?:\d[\d.]*[a-zA-Z]?-)*(?:CONTEXT|DISCOVERY|DISCUSSION-LOG|(?:HUMAN-)?UAT|ISSUES"
    r"|PATTERNS|RESEARCH|REVIEWS?|REVIEW-FIX|SECURITY|(?:AI|UI)-SPEC|UI-REVIEW|USER-SETUP"
    r"|VALIDATION|VERIFICATION|deferred-items)\.md"
    r"|.*SUMMARY-DRAFT[^/]*\.md"
    r"|(?:MILESTONES|PROJECT|REQUIREMENTS|RETROSPECTIVE|STATE|v[\d.]+-MILESTONE-AUDIT)\.md"
    r"|(?:codebase|debug|milestones|quick|research)/.*"
)
_NUMBERED_FILE = re.compile(r"\d{1,3}[a-z]?(?:\.\d+)*-\d+[a-z]?-(?:PLAN|SUMMARY)\.md")


class Gsd(FolderDialect):
    format = "gsd-phases"
    remedy = "Treadle looked for files such as 01-01-PLAN.md. Plan a phase, or run ROADMAP.md."
    bookkeeping = _BOOKKEEPING
    why_left_out = "only the plans of a phase and their summaries are read"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._former: dict[str, Task] = {}

    def enters(self, folder: str) -> bool:
        return self.folder.name != ".planning" or folder.startswith("phases/")

    def contents(self, folder: str) -> tuple[list[str], list[str]]:
        names = os.listdir(self.folder / folder)
        _, folders = super().contents(folder)
        return [name for name in names if kind_of(name) in ("PLAN", "SUMMARY")], folders

    def owns(self, path: str, had_tasks: bool) -> bool:
        return bool(kind_of(path)) and self.enters(path)

    def should_hold_tasks(self, path: str) -> bool:
        return kind_of(path) == "PLAN"

    def parse(self, path: str, document: Document, formats: Sequence[FileFormat]) -> FolderFile:
        self._former.pop(path, None)
        front = frontmatter.read(document)
        file = FolderFile(path, header=front.root if front else NOTHING)
        name = name_of(self.folder / path)
        # A file such as 05-TEST-PLAN.md is only a document.
        is_plan = (
            front or "<task" in document.text or re.search(r"(?:^|/|\d-)(?:PLAN|FIX)[^/]*$", path)
        )
        if name.kind == "PLAN" and is_plan:
            if not document.text.strip():
                raise TreadleError(
                    f"{document.name}:1: the file is empty", "Write the plan, or delete the file."
                )
            file.entries = [
                gsd_plan.read(document, name.id, file.header, front.end if front else 0)
            ]
        return file

    def arrange(self, files: Sequence[FolderFile], prefix: str) -> Listing:
        names = {file.path: name_of(self.folder / file.path) for file in files}
        by_path = {file.path: file for file in files}
        summaries = summaries_by_plan(names)
        plans = [file for file in files if file.entries]
        plans.sort(
            key=lambda file: (
                names[file.path].phase,
                _wave(file) or 0,
                names[file.path].key,
                names[file.path].words,
            )
        )
        plan_names = [names[file.path] for file in plans]
        tasks, warnings = [], []
        for position, (file, name) in enumerate(zip(plans, plan_names, strict=True)):
            entry = copy(file.entries[0])
            entry.task = replace(entry.task, priority=(*entry.task.priority, position))
            stated = value_texts(file.header.get("depends_on"), "blockers")
            ids = (each for text in stated for each in self._blockers(text, name, plan_names))
            entry.blockers = [Reference(each) for each in ids]
            path = summary_path(file.path)
            if summary := by_path.get(summaries.get(file.path, "")):
                path = summary.path
                text = gsd_summary.status_text(summary.content.raw if summary.content else b"")
                entry.task = with_status(entry.task, text, "done")
                status = summary.header.get("status").text
                if state_of_status(status) not in ("done", None):
                    warnings.append(
                        f'{prefix}{path}: it says "{status}", but its plan counts as done'
                    )
            elif former := self._former_task(file.path):
                entry.task = with_former_text(entry.task, former)
            tasks.append(
                FolderTask(entry, marker=gsd_summary.Summary(self.folder / path, prefix + path))
            )
        groups = [(names[file.path].phase, _wave(file)) if _wave(file) else None for file in plans]
        waves.assign([task.entry for task in tasks], prefix, list(enumerate(groups)))
        warnings += _skipped_plan_warning([task.entry.task for task in tasks], plan_names)
        warnings += self._left_out(files, prefix)
        reading = "each PLAN file is a task, and is done if it has a SUMMARY"
        used = [*(file.path for file in plans), *summaries.values()]
        return Listing(tasks, self.format, reading, warnings, used)

    def _former_task(self, path: str) -> Task | None:
        """Return the plan's task in a plain folder, where its id depends on the files beside it.

        The answer is kept while the plan is unchanged, so that new summaries do not alter it.
        """
        if path not in self._former:
            folder = path.removesuffix(os.path.basename(path))
            names, _ = layout.contents(self.folder / folder)
            names = [n for n in names if n.endswith(".md") and kind_of(n) != "SUMMARY-DRAFT"]
            self._former |= read_former_tasks(self.folder, [folder + n for n in names])
        return self._former.get(path)

    def _blockers(self, text: str, own: Name, plans: Sequence[Name]) -> list[str]:
        """Return the plans that `text` names: by both numbers, by the plan's, or by the phase's."""
        key = key_of(text)
        others = [plan for plan in plans if plan is not own]
        numbered = [plan for plan in others if plan.key == key] or [
            plan for plan in others if plan.key == own.phase + key
        ]
        named = [plan for plan in numbered if plan.words == words_of(text)] or numbered
        ids = [plan.id for plan in named or (p for p in others if p.phase == key != own.phase)]
        return ids or ([] if self._is_done_elsewhere(key) else [f"plan {text}"])

    def _is_done_elsewhere(self, key: Key) -> bool:
        """Look in the phases that the user did not name, and in those of archived milestones."""
        above = (self.folder, *self.folder.parents)
        planning = next((folder for folder in above if folder.name == ".planning"), None)
        names = {str(path): name_of(path) for path in planning.rglob("*.md")} if planning else {}
        named = {path: name for path, name in names.items() if key in (name.key, name.phase)}
        done = summaries_by_plan(named)
        has_open_plan = any(name.kind == "PLAN" and p not in done for p, name in named.items())
        return any(name.kind == "SUMMARY" for name in named.values()) and not has_open_plan

    def _left_out(self, files: Sequence[FolderFile], prefix: str) -> Iterator[str]:
        planned = {(self.folder / file.path).parent for file in files}
        pattern = "phases/[0-9]*/" if self.folder.name == ".planning" else "[0-9]*/"
        phases = (f for f in sorted(self.folder.glob(pattern)) if not {f, f / "plans"} & planned)
        unplanned = [f"{prefix}{phase.relative_to(self.folder)}" for phase in phases]
        yield from left_out(unplanned, "there is no PLAN file yet")
        quick = self.folder.glob("quick/*/*PLAN.md")
        if any(not os.path.exists(summary_path(str(plan))) for plan in quick):
            yield from left_out([f"{prefix}quick"], "it is no phase; run it as a source of its own")


def find(path: Path) -> FolderDialect | None:
    """Recognise .planning, a folder of phases, or the folder of one phase."""
    if path.name == ".planning":
        has_project = (path / "ROADMAP.md").exists() and (path / "STATE.md").exists()
        has_phases = (path / "phases").is_dir() and find(path / "phases")
        return Gsd(path) if has_project or has_phases else None
    plans = [plan.name for pattern in ("*PLAN*.md", "*/*PLAN*.md") for plan in path.glob(pattern)]
    if ".planning" in path.parts[-4:] and any(map(kind_of, plans)):
        return Gsd(path)
    if path.parts[-2:] == (".planning", "phases") or any(map(_NUMBERED_FILE.fullmatch, plans)):
        is_unplanned = all(map(_BOOKKEEPING.fullmatch, layout.walk(path)))
        if is_unplanned or most_files(path, lambda file: kind_of(file.name), _BOOKKEEPING):
            return Gsd(path)
    return None


def _wave(file: FolderFile) -> float | None:
    return parse_rank(file.header.get("wave").text)


def _skipped_plan_warning(tasks: Sequence[Task], names: Sequence[Name]) -> list[str]:
    """Warn if a later phase can start while a plan is held."""
    pairs = list(zip(tasks, names, strict=True))
    last_open = max((name.phase for task, name in pairs if task.status == "open"), default=())
    return [
        f"{task.location}: this plan is held, but later phases run unless they depend on it"
        for task, name in pairs
        if task.status == "held" and name.phase < last_open
    ]
