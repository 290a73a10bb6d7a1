"""This module knows the phases of GSD, in which each file such as 01-02-PLAN.md is a task."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.sources.files.dialects import gsd_summary
from treadle.sources.files.dialects.plain import FolderDialect, FolderTask, Listing, left_out
from treadle.sources.files.folder_file import FolderFile
from treadle.sources.formats import frontmatter
from treadle.sources.formats.file_format import FileFormat
from treadle.sources.formats.records import add_field, value_texts
from treadle.sources.tasks import waves
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.fields import Fields, field_name
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.statuses import parse_rank, state_of_status, with_status
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import clear_boxes, strip_markup
from treadle.sources.text.tree import NOTHING, Node

# Examples are 01-02-PLAN.md, 01-02-search-SUMMARY.md, PLAN.md and 5-PLAN-01-setup.md.
_FILE = re.compile(r"(?:\d.*-)?(PLAN|SUMMARY|SUMMARY-DRAFT)(?:-\d[^.]*)?\.md")
_NUMBERED_PLAN = re.compile(r"\d[\d.]*[a-z]?-\d+[a-z]?-PLAN\.md")
_NUMBER = re.compile(r"(?<![^-])\d+(?:\.\d+)*[a-zA-Z]?(?![^-])")
_TITLES = (
    r"<objective>\s*(?:#.*\s*)?([^<\s](?:.|\n(?![ \t]*(?:\r?\n|[-*\d]|Purpose:|Output:)))*?)"
    r"(?:\.\s|</objective>|\r?\n(?=[ \t]*(?:\r?\n|[-*\d]|Purpose:|Output:)))",
    r"<title>(.+?)</title>",
    r"(?m)^# +(.+)",
    r"<n(?:ame)?>(?:Task \d+: )?(.+?)</n",
)
_TITLE_PREFIX = re.compile(r"^(?:(?:Phase|Plan) [\d.-]+[:,\s–—-]+(?=[A-Z]))+")
_Key = tuple[str, ...]
"""A key has the numbers of a phase, or those of a plan, in a form that sorts."""


class _Name(NamedTuple):
    """This is what the path of a plan or a summary says."""

    kind: str
    id: str
    phase: _Key
    key: _Key


class Gsd(FolderDialect):
    format = "gsd-phases"
    remedy = "Treadle looked for files such as 01-01-PLAN.md. Plan a phase, or run ROADMAP.md."

    def enters(self, folder: str) -> bool:
        return self.folder.name != ".planning" or folder.startswith("phases/")

    def contents(self, folder: str) -> tuple[list[str], list[str]]:
        names = os.listdir(self.folder / folder)
        _, folders = super().contents(folder)
        return [name for name in names if _kind(name) in ("PLAN", "SUMMARY")], folders

    def owns(self, path: str, had_tasks: bool) -> bool:
        return bool(_kind(path)) and self.enters(path)

    def should_hold_tasks(self, path: str) -> bool:
        return _kind(path) == "PLAN"

    def parse(self, path: str, document: Document, formats: Sequence[FileFormat]) -> FolderFile:
        front = frontmatter.read(document)
        file = FolderFile(path, header=front.root if front else NOTHING)
        name = _name(self.folder / path)
        # A file such as 05-TEST-PLAN.md is only a document.
        is_plan = front or "<task" in document.text or re.search(r"(?:^|/|\d-)PLAN[^/]*$", path)
        if name.kind == "PLAN" and is_plan:
            if not document.text.strip():
                raise TreadleError(
                    f"{document.name}:1: the file is empty", "Write the plan, or delete the file."
                )
            file.entries = [_entry(document, name.id, file.header, front.end if front else 0)]
        return file

    def arrange(self, files: Sequence[FolderFile], prefix: str) -> Listing:
        names = {file.path: _name(self.folder / file.path) for file in files}
        summaries = {
            _pair(file.path, names): file for file in files if _kind(file.path) == "SUMMARY"
        }
        plans = [file for file in files if file.entries]
        plans.sort(
            key=lambda file: (names[file.path].phase, _wave(file) or 0, names[file.path].key)
        )
        plan_names = [names[file.path] for file in plans]
        tasks, warnings = [], []
        for position, (file, name) in enumerate(zip(plans, plan_names, strict=True)):
            entry = copy(file.entries[0])
            entry.task = replace(entry.task, priority=(*entry.task.priority, position))
            stated = value_texts(file.header.get("depends_on"), "blockers")
            ids = (each for text in stated for each in self._blockers(text, name, plan_names))
            entry.blockers = [Reference(each) for each in ids]
            path = _summary_path(file.path)
            if summary := summaries.pop(_pair(file.path, names), None):
                path = summary.path
                text = gsd_summary.status_text(summary.content.raw if summary.content else b"")
                entry.task = with_status(entry.task, text, "done")
                status = summary.header.get("status").text
                if state_of_status(status) not in ("done", None):
                    warnings.append(
                        f'{prefix}{path}: it says "{status}", but its plan counts as done'
                    )
            tasks.append(
                FolderTask(entry, marker=gsd_summary.Summary(self.folder / path, prefix + path))
            )
        groups = [(names[file.path].phase, _wave(file)) if _wave(file) else None for file in plans]
        waves.assign([task.entry for task in tasks], prefix, list(enumerate(groups)))
        warnings += [f"{prefix}{file.path}: no plan has this number" for file in summaries.values()]
        warnings += _skipped_plan_warning([task.entry.task for task in tasks], plan_names)
        warnings += self._left_out(files, prefix)
        reading = "each PLAN file is a task, and is done if it has a SUMMARY"
        return Listing(tasks, self.format, reading, warnings)

    def _blockers(self, text: str, own: _Name, plans: Sequence[_Name]) -> list[str]:
        """Return the plans that `text` names: by both numbers, by the plan's, or by the phase's."""
        key = _key(text)
        others = [plan for plan in plans if plan is not own]
        ids = (
            [plan.id for plan in others if plan.key == key]
            or [plan.id for plan in others if plan.key == own.phase + key]
            or [plan.id for plan in others if plan.phase == key != own.phase]
        )
        return ids or ([] if self._is_done_elsewhere(key) else [f"plan {text}"])

    def _is_done_elsewhere(self, key: _Key) -> bool:
        """Look in the phases that the user did not name, and in those of archived milestones."""
        above = (self.folder, *self.folder.parents)
        planning = next((folder for folder in above if folder.name == ".planning"), None)
        names = map(_name, planning.rglob("*.md")) if planning else ()
        named = [name for name in names if key in (name.key, name.phase)]
        done = {name.key for name in named if name.kind == "SUMMARY"}
        return bool(done) and all(name.key in done for name in named if name.kind == "PLAN")

    def _left_out(self, files: Sequence[FolderFile], prefix: str) -> Iterator[str]:
        documents = [f for f in files if _kind(f.path) == "PLAN" and not (f.entries or f.error)]
        yield from left_out(
            [prefix + file.path for file in documents],
            "it is not numbered as a plan, and has no frontmatter and no <task>",
        )
        planned = {(self.folder / file.path).parent for file in files}
        pattern = "phases/[0-9]*/" if self.folder.name == ".planning" else "[0-9]*/"
        phases = (f for f in sorted(self.folder.glob(pattern)) if not {f, f / "plans"} & planned)
        unplanned = [f"{prefix}{phase.relative_to(self.folder)}" for phase in phases]
        yield from left_out(unplanned, "there is no PLAN file yet")
        quick = self.folder.glob("quick/*/*PLAN.md")
        if any(not os.path.exists(_summary_path(str(plan))) for plan in quick):
            yield from left_out([f"{prefix}quick"], "it is no phase; run it as a source of its own")


def find(path: Path) -> FolderDialect | None:
    """Recognise .planning, a folder of phases, or the folder of one phase."""
    if path.name == ".planning":
        return Gsd(path) if (path / "phases").is_dir() or (path / "ROADMAP.md").exists() else None
    plans = (plan.name for pattern in ("*PLAN*.md", "*/*PLAN*.md") for plan in path.glob(pattern))
    if ".planning" in path.parts[-4:]:
        return Gsd(path) if path.name == "phases" or any(map(_kind, plans)) else None
    return Gsd(path) if any(map(_NUMBERED_PLAN.fullmatch, plans)) else None


def _kind(path: str) -> str:
    match = _FILE.fullmatch(path.rpartition("/")[2])
    return match[1] if match else ""


def _key(text: str) -> _Key:
    """Return the same key for `04-01`, `4.1` and `04-01-PLAN.md`."""
    numbers = re.search(r"\d+[a-zA-Z]?(?:[.-]\d+[a-zA-Z]?)*", text)
    parts = re.findall(r"(\d+)([a-z]?)", numbers[0].lower()) if numbers else []
    return tuple(number.zfill(12) + letter for number, letter in parts)


def _name(path: Path) -> _Name:
    folder = path.parent.parent if path.parent.name == "plans" else path.parent
    numbers = _NUMBER.findall(path.stem)[:2]
    phase = (
        numbers[0] if len(numbers) == 2 else next(iter(_NUMBER.findall(folder.name)), folder.name)
    )
    plan = numbers[-1] if numbers else ""
    task_id = f"{phase}-{plan}" if plan else phase
    return _Name(_kind(path.name), task_id, _key(phase), _key(phase) + _key(plan))


def _pair(path: str, names: Mapping[str, _Name]) -> tuple[str, _Key, str]:
    """Return what a plan and its summary have in common. Only both numbers make a slug needless."""
    folder, _, name = path.rpartition("/")
    has_both_numbers = len(_NUMBER.findall(name)) > 1
    return folder, names[path].key, "" if has_both_numbers else name.replace(_kind(name), "")


def _summary_path(plan_path: str) -> str:
    before, _, after = plan_path.rpartition("PLAN")
    return f"{before}SUMMARY{after}"


def _wave(file: FolderFile) -> float | None:
    return parse_rank(file.header.get("wave").text)


def _entry(document: Document, task_id: str, header: Node, text_start: int) -> Entry:
    """Only the frontmatter has fields. The checks within a plan are for the agent to run."""
    fields = Fields()
    for key, node in header.members.items():
        add_field(fields, field_name(key), node)
    must_haves = header.get("must_haves")
    fields.acceptance += [
        each.as_text() for each in must_haves.items or must_haves.get("truths").items
    ]
    text = document.text[text_start:]
    if criteria := re.search(r"<success_criteria>(.*?)</success_criteria>", text, re.S):
        fields.acceptance += re.findall(
            r"(?m)^[ \t]*(?:[-*]|\d+\.) +(?:\[.\] +)?(.*\S)", criteria[1]
        )
    titles = (match[1] for pattern in _TITLES if (match := re.search(pattern, text)))
    title = strip_markup(header.get("title").text or next(titles, "")).rstrip(".:")
    draft = gsd_summary.draft_name(PurePosixPath(_summary_path(document.name)).name)
    body = (
        clear_boxes(document.text.replace("\r\n", "\n")).strip()
        + f"\n\nIf you write a summary, save it beside this plan as {draft}."
        " A SUMMARY file means that the plan is done, so only Treadle creates that."
    )
    task = Task(
        task_id,
        one_line(_TITLE_PREFIX.sub("", title), 200) or f"Plan {task_id}",
        body,
        priority=(fields.rank_or_default,),
        location=f"{document.name}:1",
    )
    needs_person = header.get("autonomous").text.lower() in ("false", "no")
    hold = "it needs a person (autonomous: false)" if needs_person else fields.hold
    status = header.get("status").text
    if state_of_status(status) in ("done", "held"):
        hold = f'marked "{status}", without a summary'
    return Entry(with_status(fields.apply_to(task), "", "open", hold), slot=(0, 0), hold=hold)


def _skipped_plan_warning(tasks: Sequence[Task], names: Sequence[_Name]) -> list[str]:
    """Warn if a later phase can start while a plan is held."""
    pairs = list(zip(tasks, names, strict=True))
    last_open = max((name.phase for task, name in pairs if task.status == "open"), default=())
    return [
        f"{task.location}: this plan is held, but later phases run unless they depend on it"
        for task, name in pairs
        if task.status == "held" and name.phase < last_open
    ]
