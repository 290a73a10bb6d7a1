"""This module makes a task from a record: a mapping in JSON or YAML, or a row of a table.

Each tool has its own names for the keys, so every key is first given a role, such as "title".
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.sources.tasks.fields import Fields, field_name
from treadle.sources.tasks.globs import globs_in, has_path_sign
from treadle.sources.tasks.ids import slug, split_id
from treadle.sources.tasks.references import Reference
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import clear_boxes, parse_lines
from treadle.sources.text.tree import NOTHING, Node
from treadle.system.encoding import Decoded


class Role(NamedTuple):
    name: str
    """The name is empty for a key that Treadle does not know."""
    precedence: int
    """Among the keys that have one role, the lowest precedence wins."""


# Where several keys have one role, the earliest here wins.
_KEYS_BY_ROLE = {
    "id": "issue key, id, task id, story id, ticket id, key, identifier, number, no, nr, issue id,"
    " card id, ref, #",
    "title": "title, summary, subject, task, task name, task title, name, card name, story, todo,"
    " to do, item, action, action item, work item, feature, issue, ticket, text, content",
    "body": "description, body, desc, task description, card description, prompt, instructions,"
    " details, design, notes, note",
    "status": "status, state, task status, list name",
    "flag": "passes, completed, done, complete, is done, is completed, is complete, finished,"
    " checked, passed, passing, closed, resolved",
    "finished at": "completed at, completed on, completed date, date completed",
    "progress": "% complete, % completed, % done, percent complete, percent done, complete %,"
    " complete (%), completion, completion %, progress, progress %, progress (%)",
    "archived": "archived, is archived, archived at",
    "blockers": "inward issue link (blocks), predecessors, depends on ids, dependency ids,"
    " blocked by ids, prerequisites",
    "blocks": "blocks, blocking, blocking (dependencies), outward issue link (blocks)",
    "parent": "parent key, epic link, epic id",
    "acceptance": "test strategy, steps to verify, acceptance test",
    "verify": "verification, test command",
    "labels": "tag",
    "type": "work item type",
    "wave": "parallel group, wave",
}
_ROLE_BY_KEY = {
    key: Role(name, precedence)
    for name, keys in _KEYS_BY_ROLE.items()
    for precedence, key in enumerate(keys.split(", "))
}
# These keys change as work goes on, so they stay out of a task's body and its fingerprint.
_BOOKKEEPING = re.compile(
    r".*\b(?:at|on|by|date|time|count|id)|(?:created|updated|modified|started|last|completion|claimed"
    r"|assign|status|resol|close|watch|time)\w*(?: .*)?|owner|reporter|creator|progress|start|end"
    r"|attempts|commit|votes|metadata|done|completed"
)
_CRITERIA_OR_NUMBERS = re.compile(r"acceptance|success criteria|done when|#\d", re.I)
_LINE_BREAK = re.compile(r"\s*\n\s*")
_BULLET = re.compile(r"^(?:[-*•] +|\d+[.)] +)?(?:\[[ xX]\] +)?(?:#\d+ +)?")


@lru_cache(maxsize=1024)
def key_words(key: str) -> str:
    """Return `depends on` for `dependsOn`, `depends_on` and `Custom field (Depends on)` alike."""
    key = re.sub(r"(?i)^custom field \((.*)\)$", r"\1", key.strip())
    key = re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", key).lower()
    return " ".join(re.sub(r"[_*?.:-]", " ", key).split())


@lru_cache(maxsize=1024)
def role_of(key: str) -> Role:
    """Return the role of a key. The labels of Markdown fields count too, but come last."""
    return _ROLE_BY_KEY.get(key_words(key)) or Role(field_name(key_words(key)), 99)


def is_bookkeeping(key: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(key_words(key)))


@dataclass
class Record:
    node: Node
    name: str = ""
    """If the records are the values of a mapping, this is the record's key there."""
    roles: dict[str, list[tuple[str, Node]]] = field(init=False, default_factory=dict)
    """These are the keys and values that have each role, in order of precedence."""

    def __post_init__(self) -> None:
        members = self.node.members
        for key in sorted(members, key=lambda key: role_of(key).precedence):
            self.roles.setdefault(role_of(key).name, []).append((key, members[key]))
            if role_of(key).name == "allow":  # It may be prose, so the body keeps it too.
                self.roles.setdefault("", []).append((key, members[key]))

    def first(self, role: str) -> Node:
        """Return the first scalar with this role that is not empty."""
        return next((node for _, node in self.roles.get(role, ()) if node.text), NOTHING)

    def texts(self, role: str) -> list[str]:
        """Return the text of every value with this role."""
        return [text for _, node in self.roles.get(role, ()) for text in value_texts(node, role)]

    @property
    def title(self) -> str:
        return self.first("title").text or self.first("body").text.partition("\n")[0]

    def to_task(
        self, document: Document, skip: Iterable[Node] = (), *, other_keys_in_body: bool = True
    ) -> tuple[Task, Fields, bool]:
        """Return the task without its status, its fields, and whether the record states its id.

        The members in `skip` are left for the caller to read.
        """
        explicit_id, full_title = self.first("id").text or self.name, self.title
        if not explicit_id:
            explicit_id, full_title = split_id(full_title)
        skipped = set(map(id, skip))
        fields = Fields()
        for role, members in self.roles.items():
            for _, node in members:
                if id(node) not in skipped:
                    add_field(fields, role, node)
        title = one_line(full_title, 200)
        body = self._body(title, skipped, other_keys_in_body)
        if _CRITERIA_OR_NUMBERS.search(body):
            _add_fields_from_prose(fields, Document(document.name, body, Decoded(body)))
        location = document.place(self.node.start)
        task = Task(explicit_id or slug(title), title, body, location=location)
        return task, fields, bool(explicit_id)

    def _body(self, title: str, skipped: set[int], with_other_keys: bool) -> str:
        """Return all that says more about the work, and nothing that changes as it is done."""
        descriptions = [*self.roles.get("title", ()), *self.roles.get("body", ())]
        texts = (as_markdown(node) for _, node in descriptions)
        paragraphs = [text for text in texts if text != title]
        if with_other_keys:
            paragraphs.append("\n".join(self._other_keys(skipped)))
        body = "\n\n".join(filter(None, paragraphs))
        return clear_boxes(body.replace("\r\n", "\n"))

    def _other_keys(self, skipped: set[int]) -> Iterator[str]:
        """Yield `key: value` for unknown keys, and for subtasks that are not read as tasks."""
        for key, node in [*self.roles.get("", ()), *self.roles.get("children", ())]:
            if id(node) in skipped or is_bookkeeping(key):
                continue
            if text := as_markdown(node):
                yield f"{key}:\n{text}" if "\n" in text else f"{key}: {text}"


def _add_fields_from_prose(fields: Fields, description: Document) -> None:
    """Take only criteria and issue numbers, because a sentence must not become a command."""
    described = Fields()
    described.add_lines(parse_lines(description))
    if not fields.acceptance:
        fields.acceptance = described.acceptance
    for blocker in described.blockers:
        if re.match(r"\W*#\d", blocker.text):
            fields.blockers.append(Reference(blocker.text))


def add_field(fields: Fields, role: str, node: Node) -> None:
    """Add to `fields` the value of a key that has this role."""
    if role in ("", "body", "flag"):
        return
    if role == "gates" and node.value == []:
        fields.gates = []
    for text in value_texts(node, role):
        if role == "acceptance":
            lines = _LINE_BREAK.split(text)
            is_list = all(_BULLET.sub("", line) != line for line in lines)
            criteria = lines if is_list else [text]
            fields.acceptance += [_BULLET.sub("", criterion) for criterion in criteria]
        elif role in ("blockers", "dependencies"):
            fields.blockers += [Reference(line) for line in _LINE_BREAK.split(text)]
        elif role == "allow" and node.items and has_path_sign(text):
            fields.allow += globs_in(text) or [text]  # An item of a list may have spaces.
        else:
            fields.add(role, text, exact=True)


def value_texts(node: Node, role: str) -> list[str]:
    """Return the text of a value, or of each item of a list. A mapping gives its main member."""
    main_keys = ("id", "key", "number", "name", "title")
    if role in ("acceptance", "verify", "gates"):
        main_keys = ("command", "run", "text", "description", "criterion")
    texts = []
    for item in node.as_list:
        main_text = next(filter(None, (item.get(key).text for key in main_keys)), "")
        if text := main_text or item.as_text():
            texts.append(text)
    return texts


def as_markdown(node: Node) -> str:
    if len(node.items) > 1:
        return "\n".join(f"- {item.as_text()}" for item in node.items)
    return node.as_text()
