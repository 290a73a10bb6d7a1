"""This module reads the tasks.md of spec-kit, Kiro and OpenSpec.

These are checklists whose order is a part of the plan. Spec-kit has ids such as T001 and tags the
tasks that may run in parallel with `[P]`. Kiro and OpenSpec number their tasks, as in 2.1.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from treadle.core import graph
from treadle.sources.formats.markdown import checklist
from treadle.sources.formats.markdown.checklist import Item
from treadle.sources.tasks import waves
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.statuses import DEFAULT_RANK
from treadle.sources.text.markdown import Line, strip_markup
from treadle.sources.text.outline import Outline

_SPEC_KIT_ID = re.compile(r"[*~\[]*T\d{2,}")
_NUMBER = re.compile(r"(?:\\?\* +)?(?:\*\*|~~)?(\d+(?:\.\d+)+[a-z]?|\d+(?=\.))\.?(?:\*\*)?\s")
_TAGS = re.compile(r"(?:(?:\[(?:P|US ?\d+\w?)\]|\(P\)) *)+")
_PARALLEL_TAG = re.compile(r"\[P\]|\(P\)")
# An example is "_Requirements: 1.2_".
_CITATION = re.compile(r"[_*]+[^:_*]{2,20}[_*]*[:：]")
_ID_LIST = r"T\d+[a-z]?(?:(?: ?[-–,&] ?|,? and )T\d+[a-z]?)*"
# Groups 1 and 3 are lists of ids. Group 2 is set if the first list must be done first.
_ORDER_RULE = re.compile(
    rf"({_ID_LIST}) (?:must (?:be |run |complete |finish )(?:completed? |done |sequential )?)?"
    rf"(?:(before|blocks?)|after|depends? on|requires?) ({_ID_LIST})\.?"
)
# An example is "Models (T004-T006)".
_NAMED_ID_LIST = re.compile(
    rf"(?:^|(?<=before )|(?<=blocks )|(?<=after ))[A-Za-z][\w ]*\(({_ID_LIST})\)"
)


class _Phase(NamedTuple):
    """A phase is a section of a spec-kit file under a heading of level 1 or 2."""

    first_line: int
    goals: list[str]


def read(outline: Outline, items: list[Item]) -> ParseResult | None:
    document = outline.document
    is_named_tasks = document.stem == "tasks"
    top_texts = [item.line.text for item in items if item.parent is None]
    if sum(1 for text in top_texts if _SPEC_KIT_ID.match(text)) * 3 > len(top_texts):
        has_phases_or_tags = re.search(r"^#+ +Phase|\[(?:P|US\d+)\]", document.text, re.M | re.I)
        if is_named_tasks or has_phases_or_tags:
            return _read_spec_kit(outline, items)
        return None
    if sum(1 for text in top_texts if _NUMBER.match(text)) * 2 <= len(top_texts):
        return None
    numbers = filter(None, map(_number, items))
    has_dot = ["." in number for number in numbers]
    if is_named_tasks or any(has_dot) or "_Requirements" in document.text:
        return _read_numbered(outline, items, is_openspec=all(has_dot))
    return None


def _number(item: Item) -> str:
    match = _NUMBER.match(item.line.text)
    return match[1] if match else ""


def _read_spec_kit(outline: Outline, items: list[Item]) -> ParseResult:
    document, lines = outline.document, outline.lines
    phases = _phase_by_line(lines)
    task_phases = {
        phases[item.line.number].first_line for item in items if _SPEC_KIT_ID.match(item.line.text)
    }

    def is_in_task_phase(line: Line) -> bool:
        return phases[line.number].first_line in task_phases

    review_boxes = [item.line for item in items if not is_in_task_phase(item.line)]
    if review_boxes:
        kept = [line for line in lines if is_in_task_phase(line) or line.kind == "heading"]
        items = checklist.find_items(kept, document.name)
    result = checklist.read_items(outline, items, done_box="X")
    if unticked := [line for line in review_boxes if not (line.box or "").strip()]:
        result.warnings.append(
            f"{document.name}:{unticked[0].number}: boxes in a section without task ids"
            " are taken as a review checklist, not as tasks"
        )
    for entry, item in zip(result.entries, items, strict=True):
        paragraphs = [entry.task.body, *phases[item.line.number].goals]
        entry.task = replace(entry.task, body="\n\n".join(filter(None, paragraphs)))
    _add_blockers_from_rules(result.entries, lines)
    rank_by_position(result, document.name, [(item.heading, item.line.text) for item in items])
    result.format = "spec-kit"
    return result


def _phase_by_line(lines: list[Line]) -> dict[int, _Phase]:
    phases: dict[int, _Phase] = {}
    phase = _Phase(0, [])
    for line in lines:
        if line.kind == "heading" and line.level <= 2:
            phase = _Phase(line.number, [])
        label = (
            re.match(r"\W*(Goal|Independent Test)\W+", line.text) if line.kind == "text" else None
        )
        if label:
            phase.goals.append(f"{label[1]} of the whole phase: {line.text[label.end() :]}")
        phases[line.number] = phase
    return phases


def _read_numbered(outline: Outline, items: list[Item], *, is_openspec: bool) -> ParseResult:
    """Read a file of Kiro or OpenSpec."""
    _nest_by_number(items)
    result = checklist.read_items(outline, items, None if is_openspec else {"-": "started"})
    for entry, item in zip(result.entries, items, strict=True):
        criteria = tuple(text for text in entry.task.acceptance if not _is_citation(text))
        body = entry.task.body
        if item.parent is not None:
            body += "".join(f"\n  {line.text}" for line in items[item.parent].details if line.text)
        entry.task = replace(entry.task, acceptance=criteria, body=body)
    _detach_optional_children(result)
    phases_and_texts = [((item.heading, item.parent), item.line.text) for item in items]
    rank_by_position(result, outline.document.name, phases_and_texts)
    result.format = "openspec" if is_openspec else "kiro"
    return result


def _nest_by_number(items: list[Item]) -> None:
    """Make task 2.1 a child of task 2, even if it is not indented."""
    index_by_number: dict[str, int] = {}
    for index, item in enumerate(items):
        if number := _number(item):
            if item.parent is None:
                item.parent = index_by_number.get(number.rpartition(".")[0])
            index_by_number[number] = index


def _is_citation(text: str) -> bool:
    return bool(_CITATION.match(text)) and text.endswith(("_", "*"))


def _detach_optional_children(result: ParseResult) -> None:
    """Let a parent be worked itself if it has details of its own and only optional children."""
    children_by_parent: dict[int, list[Entry]] = defaultdict(list)
    for entry in result.entries:
        if entry.parent_index is not None:
            children_by_parent[entry.parent_index].append(entry)
    for index, children in children_by_parent.items():
        parent = result.entries[index].task
        if parent.acceptance and all(child.hold == "optional" for child in children):
            # The links now depend on the parent's status, so a mark needs a new parse.
            result.state_of_status = None
            if parent.status != "done":
                for child in children:
                    child.parent_index = None


def rank_by_position(
    result: ParseResult, name: str, phases_and_texts: Sequence[tuple[Hashable, str]]
) -> None:
    """Order the tasks by position alone, give them waves, and move their tags out of the titles.

    `phases_and_texts` has the phase of each entry, and its text with any `[P]`.
    """
    for position, entry in enumerate(result.entries):
        task = entry.task
        if tags := _TAGS.match(task.title):
            stories = re.findall(r"US ?\d+\w?", tags[0])
            title = task.title[tags.end() :] or task.title
            task = replace(task, title=title, labels=(*task.labels, *stories))
        entry.task = replace(task, priority=(DEFAULT_RANK, position))
    # The phase is wrapped in a tuple so that no phase can be mistaken for None.
    groups = [(phase,) if _PARALLEL_TAG.search(text) else None for phase, text in phases_and_texts]
    waves.assign(result.entries, name, list(enumerate(groups)))


def _add_blockers_from_rules(entries: list[Entry], lines: list[Line]) -> None:
    """Add the blockers that a closing section states in rules like "T004 before T005-T006"."""
    entry_by_id = {entry.task.id: entry for entry in entries}
    ids = list(entry_by_id)
    positions = {task_id: position for position, task_id in enumerate(ids)}

    def ids_in(text: str) -> Iterator[str]:
        """Yield the known ids in a text such as `T001, T004-T006`."""
        for first, last in re.findall(r"(T\d+[a-z]?)(?: ?[-–] ?(T\d+[a-z]?))?", text):
            if first in positions and (last or first) in positions:
                yield from ids[positions[first] : positions[last or first] + 1]

    new_blockers: dict[str, list[str]] = {task_id: [] for task_id in ids}
    for earlier, later in _order_rules(lines):
        for task_id in ids_in(later):
            new_blockers[task_id] += [blocker for blocker in ids_in(earlier) if blocker != task_id]
    all_blockers = {task_id: list(new_blockers[task_id]) for task_id in ids}
    for task_id, entry in entry_by_id.items():
        for reference in entry.blockers:
            all_blockers[task_id] += ids_in(reference.text)
    # The rules contradict each other at times, and then the file's order is the better guide.
    cycles = graph.components(all_blockers)
    cycle_of = {task_id: number for number, cycle in enumerate(cycles) for task_id in cycle}
    for task_id, entry in entry_by_id.items():
        kept = [name for name in new_blockers[task_id] if cycle_of[name] != cycle_of[task_id]]
        entry.blockers = [*entry.blockers, *map(Reference, kept)]


def _order_rules(lines: list[Line]) -> Iterator[tuple[str, str]]:
    """Yield, for each rule, the list of ids that goes first and the list that waits for it."""
    heading = ""
    for line in lines:
        if line.kind == "heading":
            heading = line.text.lower()
        elif line.kind == "item" and line.box is None and "parallel" not in heading:
            text = _NAMED_ID_LIST.sub(r"\1", strip_markup(line.text))
            without_remarks = re.sub(r" ?\((?![^()]*T\d)[^()]*\)", "", text)
            if rule := _ORDER_RULE.fullmatch(without_remarks):
                left, left_goes_first, right = rule.groups()
                yield (left, right) if left_goes_first else (right, left)
