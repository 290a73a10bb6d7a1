"""The tasks.md of spec-kit, Kiro and OpenSpec: checklists whose order is part of the plan."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from msgspec.structs import replace

from treadle.core import graph
from treadle.sources.formats import checklist
from treadle.sources.formats.checklist import Item
from treadle.sources.tasks import waves
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.statuses import DEFAULT_RANK
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import Line, parse_lines, strip_markup

_T_ID = re.compile(r"[*~\[]*T\d{2,}")
_NUMBER = re.compile(r"(?:\\?\* +)?(?:\*\*|~~)?(\d+(?:\.\d+)+[a-z]?|\d+(?=\.))\.?(?:\*\*)?\s")
_TAGS = re.compile(r"(?:(?:\[(?:P|US ?\d+\w?)\]|\(P\)) *)+")
_PARALLEL = re.compile(r"\[P\]|\(P\)")
_CITATION = re.compile(r"[_*]+[^:_*]{2,20}[_*]*[:：]")
_IDS = r"T\d+[a-z]?(?:(?: ?[-–,&] ?|,? and )T\d+[a-z]?)*"
_RULE = re.compile(
    rf"({_IDS}) (?:must (?:be |run |complete |finish )(?:completed? |done |sequential )?)?"
    rf"(?:(before|blocks?)|after|depends? on|requires?) ({_IDS})\.?"
)
_NAMED_IDS = re.compile(rf"(?:^|(?<=before )|(?<=blocks )|(?<=after ))[A-Za-z][\w ]*\(({_IDS})\)")


def read(document: Document) -> ParseResult | None:
    checklist.count(document)
    lines = parse_lines(document)
    items = checklist.items(lines, document.name)
    named = document.stem == "tasks"
    top = [item for item in items if item.parent is None]
    if sum(bool(_T_ID.match(item.line.text)) for item in top) * 3 > len(top):
        signs = re.search(r"^#+ +Phase|\[(?:P|US\d+)\]", document.text, re.M | re.I)
        return _spec_kit(document, lines, items) if named or signs else None
    numbers = [match[1] for item in items if (match := _NUMBER.match(item.line.text))]
    if sum(bool(_NUMBER.match(item.line.text)) for item in top) * 2 <= len(top):
        return None
    if named or any("." in number for number in numbers) or "_Requirements" in document.text:
        return _numbered(document, lines, items, all("." in number for number in numbers))
    return None


def _spec_kit(document: Document, lines: list[Line], items: list[Item]) -> ParseResult:
    phases = _phases(lines)
    with_tasks = {phases[item.line.number][0] for item in items if _T_ID.match(item.line.text)}
    skipped = [item.line for item in items if phases[item.line.number][0] not in with_tasks]
    if skipped:
        kept = [line for line in lines if phases[line.number][0] in with_tasks or line.level]
        items = checklist.items(kept, document.name)
    reading = checklist.reading(document, lines, items, done="X")
    if unticked := [line for line in skipped if not (line.box or "").strip()]:
        reading.warnings.append(
            f"{document.name}:{unticked[0].number}: boxes in a section without task ids"
            " are taken as a review checklist, not as tasks"
        )
    for entry, item in zip(reading.entries, items, strict=True):
        _, about = phases[item.line.number]
        entry.task = replace(entry.task, body="\n\n".join(filter(None, (entry.task.body, *about))))
    _prose_edges(reading.entries, lines)
    rank_by_position(reading, document.name, [(item.heading, item.line.text) for item in items])
    reading.format = "spec-kit"
    return reading


def _phases(lines: list[Line]) -> dict[int, tuple[int, list[str]]]:
    """For each line, where its `##` section starts and what that says of its goal."""
    phases: dict[int, tuple[int, list[str]]] = {}
    phase: tuple[int, list[str]] = (0, [])
    for line in lines:
        if line.kind == "heading" and line.level <= 2:
            phase = (line.number, [])
        elif line.kind == "text" and (
            said := re.match(r"\W*(Goal|Independent Test)\W+", line.text)
        ):
            phase[1].append(f"{said[1]} of the whole phase: {line.text[said.end() :]}")
        phases[line.number] = phase
    return phases


def _numbered(
    document: Document, lines: list[Line], items: list[Item], openspec: bool
) -> ParseResult:
    place: dict[str, int] = {}
    for index, item in enumerate(items):
        if number := _NUMBER.match(item.line.text):
            if item.parent is None:
                item.parent = place.get(number[1].rpartition(".")[0])
            place[number[1]] = index
    reading = checklist.reading(document, lines, items, None if openspec else {"-": "started"})
    entries = reading.entries
    children: dict[int, list[Entry]] = defaultdict(list)
    for entry, item in zip(entries, items, strict=True):
        task = entry.task
        criteria = tuple(
            text for text in task.acceptance if not (_CITATION.match(text) and text[-1] in "_*")
        )
        context = [] if item.parent is None else [line.text for line in items[item.parent].details]
        body = "\n".join([task.body, *(f"  {text}" for text in context if text)])
        entry.task = replace(task, acceptance=criteria, body=body)
        if item.parent is not None:
            children[item.parent].append(entry)
    for index, below in children.items():
        # With only optional tests beneath it, a parent's own details are the work.
        if entries[index].task.acceptance and all(each.hold == "optional" for each in below):
            reading.state_of_status = None
            for each in below if entries[index].task.status != "done" else ():
                each.parent_index = None
    marks = [((item.heading, item.parent), item.line.text) for item in items]
    rank_by_position(reading, document.name, marks)
    reading.format = "openspec" if openspec else "kiro"
    return reading


def rank_by_position(
    reading: ParseResult, name: str, marks: Sequence[tuple[Hashable, str]]
) -> None:
    """Rank by position alone. `marks` has each entry's phase, and its text with any `[P]`."""
    for position, entry in enumerate(reading.entries):
        task = entry.task
        tags = _TAGS.match(task.title)
        stories = re.findall(r"US ?\d+\w?", tags[0]) if tags else []
        entry.task = replace(
            task,
            title=task.title[tags.end() if tags else 0 :] or task.title,
            labels=(*task.labels, *stories),
            priority=(DEFAULT_RANK, position),
        )
    groups = [(phase,) if _PARALLEL.search(text) else None for phase, text in marks]
    waves.assign(reading.entries, name, list(enumerate(groups)))


def _prose_edges(entries: list[Entry], lines: list[Line]) -> None:
    """Add what a closing section says in so many words: "T004 before T005-T006"."""
    place = {entry.task.id: index for index, entry in enumerate(entries)}
    ids = list(place)
    number = {name: n for n, name in enumerate(ids)}

    def listed(text: str) -> Iterator[str]:
        """The known ids in a text such as `T001, T004-T006`."""
        for first, last in re.findall(r"(T\d+[a-z]?)(?: ?[-–] ?(T\d+[a-z]?))?", text):
            if first in number and (last or first) in number:
                yield from ids[number[first] : number[last or first] + 1]

    found: dict[str, list[str]] = {name: [] for name in ids}
    for first, then in _rules(lines):
        for name in listed(then):
            found[name] += [blocker for blocker in listed(first) if blocker != name]
    edges = {
        name: [*found[name], *(b for r in entries[n].blockers for b in listed(r.text))]
        for name, n in place.items()
    }
    # Such sections contradict themselves at times, and then the file's order is the better guide.
    cycle = {name: n for n, group in enumerate(graph.components(edges)) for name in group}
    for name, index in place.items():
        more = [Reference(blocker) for blocker in found[name] if cycle[blocker] != cycle[name]]
        entries[index].blockers = [*entries[index].blockers, *more]


def _rules(lines: list[Line]) -> Iterator[tuple[str, str]]:
    heading = ""
    for line in lines:
        if line.kind == "heading":
            heading = line.text.lower()
        elif line.kind == "item" and line.box is None and "parallel" not in heading:
            text = _NAMED_IDS.sub(r"\1", strip_markup(line.text))
            if rule := _RULE.fullmatch(re.sub(r" ?\((?![^()]*T\d)[^()]*\)", "", text)):
                yield (rule[1], rule[3]) if rule[2] else (rule[3], rule[1])
