"""A task from a mapping, be it JSON, YAML or a table's row, whatever its keys are called."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.sources.tasks.fields import Fields, field_name
from treadle.sources.tasks.ids import slug, split_id
from treadle.sources.tasks.references import Reference
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import clear_boxes, parse_lines
from treadle.sources.text.tree import NOTHING, Node
from treadle.system.encoding import Decoded

# Where several keys have one role, the earliest here wins.
_ROLES = {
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
_ROLE = {
    word: (role, n) for role, words in _ROLES.items() for n, word in enumerate(words.split(", "))
}
_BOOKKEEPING = re.compile(
    r".*\b(?:at|on|by|date|time|count|id)|(?:created|updated|modified|started|last|completion|claimed"
    r"|assign|status|resol|close|watch|time)\w*(?: .*)?|owner|reporter|creator|progress|start|end"
    r"|attempts|commit|votes|metadata|done|completed"
)
_DESCRIBES = re.compile(r"acceptance|success criteria|done when|#\d", re.I)
_LIST_SEPARATOR = re.compile(r"\s*\n\s*")
_BULLET = re.compile(r"^(?:[-*•] +|\d+[.)] +)?(?:\[[ xX]\] +)?(?:#\d+ +)?")


@lru_cache(maxsize=1024)
def words(key: str) -> str:
    """`dependsOn`, `depends_on` and `Custom field (Depends on)` are all `depends on`."""
    key = re.sub(r"(?i)^custom field \((.*)\)$", r"\1", key.strip())
    key = re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", key).lower()
    return " ".join(re.sub(r"[_*?.:-]", " ", key).split())


@lru_cache(maxsize=1024)
def role(key: str) -> tuple[str, int]:
    """What a key stands for, if anything, and how far down the choices for that it comes."""
    return _ROLE.get(words(key)) or (field_name(words(key)), 99)


@dataclass
class Record:
    node: Node
    name: str = ""
    """Its key, if its list is a mapping."""
    roles: Mapping[str, list[tuple[str, Node]]] = field(init=False)

    def __post_init__(self) -> None:
        self.roles = roles = dict[str, list[tuple[str, Node]]]()
        for key, node in sorted(self.node.members.items(), key=lambda pair: role(pair[0])[1]):
            roles.setdefault(role(key)[0], []).append((key, node))

    def first(self, name: str) -> Node:
        return next((node for _, node in self.roles.get(name, ()) if node.text), NOTHING)

    def texts(self, name: str) -> list[str]:
        return [text for _, node in self.roles.get(name, ()) for text in texts(node, name)]

    @property
    def title(self) -> str:
        return self.first("title").text or self.first("body").text.partition("\n")[0]

    def task(
        self, document: Document, unread: Iterable[Node] = (), *, extras: bool = True
    ) -> tuple[Task, Fields, bool]:
        """Also whether the id is its own. The `unread` members are left to the caller."""
        own, text = self.first("id").text or self.name, self.title
        if not own:
            own, text = split_id(text)
        skipped = set(map(id, unread))
        fields = Fields()
        for name, members in self.roles.items():
            for _, node in members:
                if id(node) not in skipped:
                    add(fields, name, node)
        title = one_line(text, 200)
        body = self._body(title, skipped, extras)
        if _DESCRIBES.search(body):
            # Prose gives only criteria and issue numbers: a sentence must not become a command.
            described = Fields()
            described.add_lines(parse_lines(Document(document.name, body, Decoded(body))))
            fields.acceptance = fields.acceptance or described.acceptance
            numbered = (each for each in described.blockers if re.match(r"\W*#\d", each.text))
            fields.blockers += [Reference(each.text) for each in numbered]
        task = Task(own or slug(title), title, body, location=document.place(self.node.start))
        return task, fields, bool(own)

    def _body(self, title: str, skipped: set[int], extras: bool) -> str:
        """Whatever says more about the work, and nothing that changes as it is done."""
        said = [node for name in ("title", "body") for _, node in self.roles.get(name, ())]
        parts = [text for node in said if (text := _laid_out(node)) != title]
        others = [*self.roles.get("", ()), *self.roles.get("children", ())] if extras else []
        lines = [
            f"{key}:\n{text}" if "\n" in text else f"{key}: {text}"
            for key, node in others
            if id(node) not in skipped
            and not _BOOKKEEPING.fullmatch(words(key))
            and (text := _laid_out(node))
        ]
        body = "\n\n".join(filter(None, [*parts, "\n".join(lines)]))
        return clear_boxes(body.replace("\r\n", "\n"))


def add(fields: Fields, name: str, node: Node) -> None:
    """Give `fields` the value of a key with the role `name`."""
    if name == "gates" and node.value == []:
        fields.gates = []
    for text in texts(node, name) if name not in ("", "body", "flag") else ():
        if name == "acceptance":
            lines = _LIST_SEPARATOR.split(text)
            listed = all(_BULLET.sub("", line) != line for line in lines)
            fields.acceptance += [_BULLET.sub("", line) for line in (lines if listed else [text])]
        elif name in ("blockers", "dependencies"):
            fields.blockers += [Reference(line) for line in _LIST_SEPARATOR.split(text)]
        else:
            fields.add(name, text, exact=True)


def texts(node: Node, name: str) -> list[str]:
    """A value or a list of them. A mapping stands for what it names."""
    keys = ("id", "key", "number", "name", "title")
    if name in ("acceptance", "verify", "gates"):
        keys = ("command", "run", "text", "description", "criterion")
    named = (
        next(filter(None, (each.get(key).text for key in keys)), "") or each.as_text()
        for each in node.as_list
    )
    return list(filter(None, named))


def _laid_out(node: Node) -> str:
    if len(node.items) > 1:
        return "\n".join(f"- {item.as_text()}" for item in node.items)
    return node.as_text()
