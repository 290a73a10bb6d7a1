"""What an issue says of itself, in its fields, its labels and its text."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec import Struct

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.sources.tasks.fields import Fields, full_item_text
from treadle.sources.tasks.references import Reference, resolve
from treadle.sources.tasks.statuses import DEFAULT_RANK, parse_rank, state_of_word
from treadle.sources.text.document import decode
from treadle.sources.text.markdown import clear_boxes, parse_lines

_ISSUE = re.compile(
    r"(?:https?://[\w.-]+/(\w[\w-]*/\w[\w.-]*)/(?:issues|pull)/"
    r"|(?<![\w/&])(?:(\w[\w-]*/\w[\w.-]*)?#|GH-))(\d{1,9})\b",
    re.A,
)
_LABEL_GROUP = re.compile(r"^\W*(?:loop(?:[-:/ ]+)|(?:status|state|type|kind)[:/] *)?")
_PRIORITY = re.compile(
    r"\W*(?:p\d\b.*|prio(?:rity)?\W.*|\w+\W+priority|critical|urgent|high|medium|low)", re.I
)
_FOR_PEOPLE = ("manual", "hitl", "invalid", "question", "needs decision", "needs discussion")
_PLANNING = r"plan(?:ning)?|spike|research|investigat\w+|explore|discuss(?:ion)?|ideas?|rfc"
_EPIC = r"epic|prd|umbrella|tracking(?: issue)?"


class Named(Struct, frozen=True):
    name: str = ""
    login: str = ""


class Pull(Struct, frozen=True):
    merged_at: str | None = None


class Counts(Struct, frozen=True):
    total: int = 0
    completed: int = 0
    blocked_by: int = 0
    """Open blockers only."""
    total_blocked_by: int = 0


class Issue(Struct, frozen=True):
    number: int
    title: str
    state: str
    html_url: str
    repository_url: str
    updated_at: str = ""
    body: str | None = None
    user: Named | None = None
    author_association: str = "NONE"
    labels: tuple[Named, ...] = ()
    type: Named | None = None
    pull_request: Pull | None = None
    sub_issues_summary: Counts | None = None
    issue_dependencies_summary: Counts | None = None

    @property
    def repository(self) -> str:
        return self.repository_url.rpartition("/repos/")[2]

    @property
    def parts(self) -> Counts:
        return self.sub_issues_summary or Counts()

    @property
    def waits(self) -> Counts:
        return self.issue_dependencies_summary or Counts()

    @property
    def words(self) -> list[str]:
        """Its labels and type, without a group's name such as `status:`."""
        names = [each.name for each in (*self.labels, self.type or Named())]
        return [_LABEL_GROUP.sub("", name.lower()).replace("-", " ") for name in names]

    def is_a(self, kind: str) -> bool:
        titled = re.match(rf"\W*(?:{kind})(?: \d+)?(?:[:\])]| [-–—] )", self.title, re.I)
        return bool(titled) or any(re.fullmatch(kind, word) for word in self.words)

    @property
    def is_epic(self) -> bool:
        return self.is_a(_EPIC)

    @property
    def holding_label(self) -> str:
        held = (state_of_word(word) == "held" or word in _FOR_PEOPLE for word in self.words)
        return next((each.name for each, is_ in zip(self.labels, held, strict=False) if is_), "")


@dataclass
class Text:
    """Issues are named as `OWNER/REPO#N`. A blocker that is no issue is kept as written."""

    acceptance: list[str] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)


@lru_cache(maxsize=4096)
def read_text(issue: Issue) -> Text:
    fields, lines = Fields(), []
    # One absurdly nested body must not take the backlog down.
    with suppress(TreadleError):
        lines = parse_lines(decode((issue.body or "").encode(), issue.html_url))
    fields.add_inline(issue.title, title=True)
    boxes = [line for line in fields.add_lines(lines) if line.box is not None]

    def named(text: str) -> list[str]:
        return [f"{a or b or issue.repository}#{int(n)}" for a, b, n in _ISSUE.findall(text)]

    def referred(references: list[Reference]) -> list[str]:
        found = []
        for reference in references:
            # Nothing is left of "None (it was #3)".
            if written := resolve(Reference(reference.text), lambda name: None):
                numbers = [named(f"#{name}") or [name] for name in written if reference.is_certain]
                found += named(reference.text) or [each[0] for each in numbers]
        return found

    text = Text([], referred(fields.blockers), referred(fields.parents), referred(fields.children))
    for line in boxes:
        # "- [ ] Fixes the crash of #3" is a criterion, except in an epic.
        item = re.sub(r"^\[[^\]]*\]\(|^[*_~<]+", "", line.text)
        if (_ISSUE.match(item) or issue.is_epic) and (child := named(item)[:1]):
            text.children += child
        elif not fields.acceptance:
            text.acceptance.append(full_item_text(lines, line.number - lines[0].number))
    text.acceptance += fields.acceptance
    return text


def as_task(issue: Issue, task_id: str, acceptance: list[str]) -> Task:
    labels = tuple(label.name for label in issue.labels)
    ranks = (
        parse_rank(re.sub(r"(?i)prio(?:rity)?", "", name))
        for name in labels
        if _PRIORITY.fullmatch(name)
    )
    body = clear_boxes((issue.body or "").replace("\r\n", "\n")).strip()
    loose = not body or bool(re.match(rf"\W*(?:{_PLANNING})\b", issue.title, re.I))
    return Task(
        task_id,
        issue.title,
        body,
        started=issue.state == "open" and "started" in map(state_of_word, issue.words),
        status_text=issue.state,
        acceptance=tuple(acceptance),
        labels=labels,
        priority=(min((each for each in ranks if each is not None), default=DEFAULT_RANK),),
        vague=issue.is_a(_PLANNING) or (loose and not acceptance),
        location=issue.html_url,
    )
