"""This module describes the kinds of plan whose headings are numbered, as "Task 3" is.

A dialect says which headings may be its tasks, and what the boxes under them are. The first
dialect that fits a document applies to it.
"""

import re
from typing import Literal, NamedTuple

from treadle.sources.formats.markdown.context import context_of
from treadle.sources.text.markdown import strip_markup
from treadle.sources.text.outline import Outline, Part

_TASK = r"task|(?:user )?story|issue|ticket|iteration|tarea|tarefa|tâche|aufgabe|задача|任务"
_PHASE = r"phase|stage|slice|fase|etapa|étape|этап|阶段|階段"
_STEP = r"step|paso|passo|schritt|шаг|步骤"
_MILESTONE = r"milestone|sprint|epic|week|pr|(?-i:M)(?=\d)"
# This matches the letters of an id such as `US-001` or `T12`, but not of a requirement's id.
_ID_PREFIX = r"(?-i:(?!(?:N?FR|AC|ADR|REQ|SC|UTF|SHA|ISO)-)[A-Z]{1,10}(?=-\d)|T(?=\d))"
_NO_NOUN = r"(?=\d+\. )"
_NUMBER = r"(?>\d+(?:[-–+.]\d+)*)[a-z]?(?![^\W_])|(?-i:[IVX]{2,4}|[A-Z])(?=\W*$|[:.]| [-–—])"
# A heading such as "Phase 1 notes" is about a phase, and is not one.
_ABOUT = re.compile(
    r" (?:completion |implementation )?(?:notes?|summary|success|verification|validation"
    r"|checklist|results?|status|details|deliverables|criteria|retrospective|tasks)\W*(?:\(.*)?$",
    re.I,
)
_NOT_WORK = re.compile(
    r"\W*(?:\w+ )?(?:notes|timeline|history|changelog|log|examples?|quick ?start|getting started"
    r"|usage)\W*$",
    re.I,
)
_LISTS_WORK = re.compile(r"\W*(?:\d+\W+)?(?:implementation |work )?(?:tasks|steps|plan)\W*$", re.I)


class Dialect(NamedTuple):
    name: str
    """The user sees this as the backlog's format. It is empty for a style that no tool defines."""
    nouns: str
    """This pattern matches the word before the number in a task's heading."""
    boxes: Literal["steps", "tasks", "either"]
    """The boxes under such a heading are its steps, or are tasks, or may be either."""
    sign: str = ""
    """A document in this dialect has a line that matches this pattern."""
    ordered: bool = True
    """Each task builds on those above it."""
    minimum: int = 2
    """A document in this dialect has at least this many such headings."""
    may_be_title: bool = False
    """The document's own title may be the heading of its one task."""
    not_work: str = ""
    """The boxes under a heading with this text only sum up other work."""


DIALECTS = (
    Dialect("bmad", "story", "steps", r"^## Tasks / Subtasks", minimum=1, may_be_title=True),
    Dialect("superpowers", _TASK, "steps", r"^(?:[-*] \[.\] )?\*\*Step 1\b", minimum=1),
    Dialect(
        "ralphex",
        _TASK,
        "steps",
        r"^### (?:Task|Iteration) \d[\w.]*:.*\n(?:(?!#|\W*Status\b).*\n){0,30}?- \[.\]",
        minimum=1,
    ),
    Dialect("", _TASK, "steps", ordered=False, minimum=1),
    Dialect("", _ID_PREFIX, "steps", ordered=False),
    Dialect(
        "gsd",
        _PHASE,
        "tasks",
        r"^(?:- \[.\] \d[\d.]*-\d\d(?:-PLAN\.md|:)|\*\*Plans(?:\*\*:|:\*\*))",
        minimum=1,
        not_work="Milestones",
    ),
    Dialect("", _PHASE, "either"),
    Dialect("", _PHASE, "either", r"^\W*Status\W*:", minimum=1),
    Dialect("", _STEP, "either"),
    Dialect("", _MILESTONE, "either"),
    # Under a heading such as "Tasks", a number alone is enough: "### 2. Add the colours".
    Dialect("", _NO_NOUN, "either"),
)
_ANY_NOUN = f"{_TASK}|{_ID_PREFIX}|{_PHASE}|{_STEP}|{_MILESTONE}"


class Label(NamedTuple):
    """This is how a heading, a box or a row of a table names a numbered part of the plan."""

    noun: str
    number: str
    end: int
    """The label ends at this position in the text, which is without markup."""

    @property
    def key(self) -> tuple[str, str]:
        """Return the same value for `Phase 02` and `phase 2`."""
        return self.noun.lower(), re.sub(r"(?<!\d)0+(?=\d)", "", self.number.lower())


def label_of(text: str, nouns: str = _ANY_NOUN) -> Label | None:
    """Return the label that `text` opens with, such as "Phase 2"."""
    pattern = rf"\W*({nouns})(?:[ -]?#?(?=\d)| )({_NUMBER})"
    match = re.match(pattern, strip_markup(text), re.I)
    return Label(match[1], match[2], match.end()) if match else None


class NumberedHeadings(NamedTuple):
    dialect: Dialect
    parts: list[Part]
    noun: str
    """Messages use this word of the document's, such as "Phase". It may be empty."""

    @property
    def description(self) -> str:
        return f'"{self.noun}" heading' if self.noun else "numbered heading"


def find(outline: Outline) -> NumberedHeadings | None:
    """Return the numbered headings that could be the document's tasks."""
    numbered = [part for part in outline.parts if label_of(part.text, f"{_ANY_NOUN}|{_NO_NOUN}")]
    for dialect in DIALECTS:
        labels = _labels(outline, numbered, dialect.nouns, dialect.may_be_title)
        if len(labels) >= dialect.minimum and re.search(dialect.sign, outline.document.text, re.M):
            parts = list(labels)
            if dialect.boxes == "steps":
                parts += _phases_without_tasks(outline, parts)
            parts.sort(key=lambda part: part.heading.number)
            return NumberedHeadings(dialect, parts, next(iter(labels.values())).noun)
    return None


def _labels(
    outline: Outline, parts: list[Part], nouns: str, may_be_title: bool = False
) -> dict[Part, Label]:
    """Return the label of each heading that has one of the `nouns` and stands for work."""
    labels: dict[Part, Label] = {}
    seen = set()
    for part in parts:
        label = label_of(part.text, nouns) if may_be_title or part is not outline.title else None
        if not label or context_of(part).not_work:
            continue
        ancestors = [each for each in part.ancestors() if each is not outline.title]
        if not label.noun and not (ancestors and _LISTS_WORK.match(ancestors[0].text)):
            continue
        rest = strip_markup(part.text)[label.end :]
        repeats = label.key in seen and not re.search(r"\w", rest)
        if not (repeats or _ABOUT.match(rest) or any(_NOT_WORK.match(a.text) for a in ancestors)):
            labels[part] = label
            seen.add(label.key)
    return labels


def _phases_without_tasks(outline: Outline, tasks: list[Part]) -> list[Part]:
    """Return the phases that are not divided into tasks, although their neighbours are."""
    with_tasks = {ancestor for task in tasks for ancestor in task.ancestors()}
    phases = _labels(outline, outline.parts, _PHASE)
    parents = {phase.parent for phase in phases if phase in with_tasks}
    return [phase for phase in phases if phase.parent in parents and phase not in with_tasks]
