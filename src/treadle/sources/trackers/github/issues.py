"""This module reads what one GitHub issue says about itself, in its fields, labels and text."""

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
from treadle.sources.text.markdown import Line, clear_boxes, parse_lines

# Group 1 or 2 is the repository, if the reference names one. Group 3 is the issue's number.
_ISSUE_REFERENCE = re.compile(
    r"(?:https?://[\w.-]+/(\w[\w-]*/\w[\w.-]*)/(?:issues|pull)/"
    r"|(?<![\w/&])(?:(\w[\w-]*/\w[\w.-]*)?#|GH-))(\d{1,9})\b",
    re.A,
)
_LABEL_GROUP = re.compile(r"^\W*(?:loop(?:[-:/ ]+)|(?:status|state|type|kind)[:/] *)?")
_PRIORITY_LABEL = re.compile(
    r"\W*(?:p\d\b.*|prio(?:rity)?\W.*|\w+\W+priority|critical|urgent|high|medium|low)", re.I
)
_LABELS_FOR_PEOPLE = ("manual", "hitl", "invalid", "question", "needs decision", "needs discussion")
_PLANNING = r"plan(?:ning)?|spike|research|investigat\w+|explore|discuss(?:ion)?|ideas?|rfc"
_EPIC = r"epic|prd|umbrella|tracking(?: issue)?"


class Named(Struct, frozen=True):
    """This is a label or an issue type, which has a name, or a user, who has a login."""

    name: str = ""
    login: str = ""


class Pull(Struct, frozen=True):
    merged_at: str | None = None


class Counts(Struct, frozen=True):
    """This is GitHub's summary of an issue's sub-issues, or of its blockers."""

    total: int = 0
    completed: int = 0
    blocked_by: int = 0
    """This counts only the blockers that are open."""
    total_blocked_by: int = 0


class Issue(Struct, frozen=True):
    """This is an issue or a pull request, with the field names of GitHub's API."""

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
    def sub_issue_count(self) -> int:
        return self.sub_issues_summary.total if self.sub_issues_summary else 0

    @property
    def blocker_counts(self) -> Counts:
        return self.issue_dependencies_summary or Counts()

    @property
    def keywords(self) -> list[str]:
        """Return the issue's labels and its type, in the form that `_keyword` gives them."""
        return [_keyword(named.name) for named in (*self.labels, self.type) if named]

    def is_kind(self, pattern: str) -> bool:
        """Tell whether a label, the type or a title prefix such as "Epic:" matches `pattern`."""
        if re.match(rf"\W*(?:{pattern})(?: \d+)?(?:[:\])]| [-–—] )", self.title, re.I):
            return True
        return any(re.fullmatch(pattern, keyword) for keyword in self.keywords)

    @property
    def is_epic(self) -> bool:
        return self.is_kind(_EPIC)

    @property
    def holding_label(self) -> str:
        """Return the first label that keeps the issue from being worked, or the empty string."""
        for label in self.labels:
            keyword = _keyword(label.name)
            if state_of_word(keyword) == "held" or keyword in _LABELS_FOR_PEOPLE:
                return label.name
        return ""


def _keyword(label: str) -> str:
    """Return the label in lower case, without the name of a group such as `status:`."""
    return _LABEL_GROUP.sub("", label.lower()).replace("-", " ")


@dataclass
class TextFields:
    """These are the fields that an issue states in its title and its body.

    Issues are named as `OWNER/REPO#N`. A blocker that is not an issue is kept as written.
    """

    acceptance: list[str] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)


@lru_cache(maxsize=4096)
def text_fields(issue: Issue) -> TextFields:
    lines: list[Line] = []
    # One body that cannot be parsed must not make the whole backlog unreadable.
    with suppress(TreadleError):
        lines = parse_lines(decode((issue.body or "").encode(), issue.html_url))
    fields = Fields()
    fields.add_inline(issue.title, title=True)
    boxes = [line for line in fields.add_lines(lines) if line.box is not None]
    result = TextFields(
        acceptance=list(fields.acceptance),
        blockers=_resolve(fields.blockers, issue.repository),
        parents=_resolve(fields.parents, issue.repository),
        children=_resolve(fields.children, issue.repository),
    )
    for line in boxes:
        text = re.sub(r"^\[[^\]]*\]\(|^[*_~<]+", "", line.text)
        mentioned = _mentioned_issues(text, issue.repository)
        # "- [ ] #3" is a child. "- [ ] Fixes the crash of #3" is a criterion, except in an epic.
        if mentioned and (_ISSUE_REFERENCE.match(text) or issue.is_epic):
            result.children.append(mentioned[0])
        elif not fields.acceptance:
            result.acceptance.append(full_item_text(lines, line.number - lines[0].number))
    return result


def _mentioned_issues(text: str, default_repository: str) -> list[str]:
    return [
        f"{in_url or in_name or default_repository}#{int(number)}"
        for in_url, in_name, number in _ISSUE_REFERENCE.findall(text)
    ]


def _resolve(references: list[Reference], repository: str) -> list[str]:
    """Return the issues that `references` name. A certain reference may omit the `#`."""
    issues = []
    for reference in references:
        names = resolve(Reference(reference.text), lambda name: None)
        if not names:
            continue  # The reference says something like "None (it was #3)".
        if mentioned := _mentioned_issues(reference.text, repository):
            issues += mentioned
        elif reference.is_certain:
            for name in names:
                as_number = _mentioned_issues(f"#{name}", repository)
                issues.append(as_number[0] if as_number else name)
    return issues


def as_task(issue: Issue, task_id: str, acceptance: list[str]) -> Task:
    """Return the issue as an open task, without its links to other issues."""
    labels = tuple(label.name for label in issue.labels)
    body = clear_boxes((issue.body or "").replace("\r\n", "\n")).strip()
    is_loose_note = not body or bool(re.match(rf"\W*(?:{_PLANNING})\b", issue.title, re.I))
    return Task(
        task_id,
        issue.title,
        body,
        started=issue.state == "open" and "started" in map(state_of_word, issue.keywords),
        status_text=issue.state,
        acceptance=tuple(acceptance),
        labels=labels,
        priority=(_rank(labels),),
        vague=issue.is_kind(_PLANNING) or (is_loose_note and not acceptance),
        location=issue.html_url,
    )


def _rank(labels: tuple[str, ...]) -> float:
    """Return the most urgent priority among the labels."""
    priorities = [label for label in labels if _PRIORITY_LABEL.fullmatch(label)]
    ranks = [parse_rank(re.sub(r"(?i)prio(?:rity)?", "", label)) for label in priorities]
    return min((rank for rank in ranks if rank is not None), default=DEFAULT_RANK)
