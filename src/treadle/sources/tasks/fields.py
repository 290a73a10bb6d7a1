"""The fields that a task may state, under any of their usual names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from treadle.core.model import Task
from treadle.sources.tasks.commands import is_command
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.statuses import DEFAULT_RANK, parse_rank, state_of_word
from treadle.sources.text.markdown import Line, strip_markup

_NAMES = {
    "id": "id, task id",
    "title": "title",
    "status": "status, state",
    "blockers": "blocked by, blockedby, blocker, blockers, depends on, dependson, depends, deps",
    "dependencies": "dependencies, dependency, requires, needs, after",
    "prerequisites": "prerequisites, prerequisite, prereqs, pre requisites, preconditions",
    "parent": "parent, epic, parent epic, parent issue, parent task, parent id, parent task id,"
    " parent prd, part of",
    "children": "children, child issues, child tasks, subtasks, sub tasks, sub issues",
    "acceptance": "acceptance, acceptance criteria, acceptancecriteria, success criteria,"
    " criteria, definition of done, done when, exit criteria, acceptance tests",
    "verify": "verify, verify command, verify commands, verification command,"
    " verification commands",
    "gates": "gate, gates",
    "agent": "agent",
    "model": "model",
    "labels": "label, labels, tags",
    "priority": "priority",
    "type": "type, kind, issue type",
}
_FIELDS = {word: name for name, words in _NAMES.items() for word in words.split(", ")}
_FIELD = re.compile(r"[^\w`]{0,8}_{0,2}([A-Za-z][A-Za-z _-]{0,24})[*_]{0,2} ?[:：](?:\*\*|__)?\s*")
_ROW = re.compile(r"\|\s*\**([A-Za-z][A-Za-z _-]{0,24}):?\**\s*\|\s*([^|]*)\|$")
_NEXT = re.compile(r" [|·•] |(?<=\s)(?=\*\*[A-Z][\w ]{1,20}(?::\*\*|\*\*:))")
_WAITS = re.compile(
    r"(^|[(\[]|[-–—,;.] )?[*_]{0,2}\b(?:depends on|blocked by|(?<=[(\[])(?:after|needs|requires)"
    r"|(?:depends|deps)(?=:))[*_]{0,2}(:)?[*_]{0,2} ((?:\[[^\[\]]*\]\([^()]*\)|[^()\[\]])+)",
    re.I,
)
_ITSELF = re.compile(r"\b(?:this(?: \w+)?|it)(?: is| also)? $", re.I)
_ASIDE = re.compile(r"[(\[]([A-Za-z]{2,8}): ?((?:`[^`]*`|[^()\[\]`])+)[)\]]")
_CODE = re.compile(r"`([^`]+)`")
_ONLY_CODE = re.compile(
    r"(?:run )?(?:`[^`]+`(?:[ ,;]|and)*)+"
    r"(?:\(?(?:must |should )?(?:pass|succeed|exit)[\w ]*\)?)?\.?",
    re.I,
)
_PROSE = re.compile(
    r"(?:(?:the|that|an?|all|it|no|none|n/a|by|each|every|check|ensure|confirm|manual|manually"
    r"|make sure|users?|tests|run)(?:\s|$)|[A-Z][a-z]*\s)"
)
_SHELLS = ("", "sh", "bash", "shell", "zsh", "console")
_STATEFUL = re.compile(r"^(?:cd|export|source|\.|for|if|while|case|set) |^\w+=|<<|[\\|&{]$", re.M)


class StatedField(NamedTuple):
    name: str
    value: str
    start: int
    """Where the field begins in its line's text."""
    value_at: int


def field_name(label: str) -> str:
    """The field that a key or a heading stands for, or nothing."""
    words = re.findall(r"[^\W\d_]+", label.partition("(")[0].lower())
    return _FIELDS.get(" ".join(words), "")


def stated_fields(text: str) -> Iterator[StatedField]:
    """The fields of a line such as `**Status:** open | **Blocked by:** 02`, or a table's row."""
    if row := _ROW.match(text):
        if name := field_name(row[1]):
            yield StatedField(name, row[2].rstrip(), 0, row.start(2))
        return
    at = 0
    while match := _FIELD.match(text, at):
        name = field_name(match[1])
        cuts = () if name in ("verify", "gates") else _NEXT.finditer(text, match.end())
        cut = next((cut for cut in cuts if _FIELD.match(text, cut.end())), None)
        if name:
            yield StatedField(
                name, text[match.end() : cut and cut.start()].rstrip(), at, match.end()
            )
        if not cut:
            return
        at = cut.end()


@dataclass
class Fields:
    """Collects what a task states about itself."""

    scalars: dict[str, str] = field(default_factory=dict)
    blockers: list[Reference] = field(default_factory=list)
    parents: list[Reference] = field(default_factory=list)
    children: list[Reference] = field(default_factory=list)
    acceptance: list[str] = field(default_factory=list)
    verify: list[str] = field(default_factory=list)
    gates: list[str] | None = None
    labels: list[str] = field(default_factory=list)

    def add(self, name: str, value: str, *, box: str | None = None, exact: bool = False) -> None:
        """Take one value. An `exact` one comes from structured data, so it is never prose."""
        if name in ("blockers", "dependencies", "prerequisites"):
            # "Dependencies: Node 20" names no task, but an unticked prerequisite is unmet.
            sure = exact or name == "blockers" if box is None else not box.strip()
            self.blockers.append(Reference(value, sure))
        elif name == "parent":
            self.parents.append(Reference(value))
        elif name == "children":
            self.children.append(Reference(value))
        elif name == "acceptance":
            self.acceptance.append(value)
        elif name in ("verify", "gates"):
            if commands := [value] if exact and name == "gates" else _commands(value, name):
                self.run(name, commands)
            elif name == "verify":
                self.acceptance.append(value)
        elif name == "labels":
            self.labels += filter(None, (word.strip(" `[]#*") for word in value.split(",")))
        elif name in ("agent", "model"):
            # "Model: User" describes the work; it does not choose who does it.
            if exact or re.fullmatch(r"[a-z][\w./:@\[\]-]*", value.strip("`")):
                self.scalars.setdefault(name, value.strip("`"))
        else:
            self.scalars.setdefault(name, value)

    def run(self, name: str, commands: Sequence[str]) -> None:
        if name == "verify":
            self.verify += commands
        elif commands:
            self.gates = [*(self.gates or ()), *commands]

    def add_inline(self, text: str, *, title: bool = False) -> None:
        """Take `depends on 2` or `(agent: codex)` from the middle of a sentence."""
        for match in _WAITS.finditer(text):
            sure = bool(match[2]) or (
                match[1] in ("(", "[") and match[0][1:].lower().startswith(("dep", "blo"))
            )
            # In a description, "04 depends on 03" may speak of any task, and an aside of anything.
            subject = text[max(0, match.start() - 20) : match.start()]
            if title or match[1] or not subject or _ITSELF.search(subject):
                self.blockers.append(Reference(match[3].split(". ")[0], sure and title))
        for label, value in _ASIDE.findall(text):
            if (name := field_name(label)) in ("id", "agent", "model", "verify", "priority"):
                self.add(name, value.strip())

    def add_lines(self, lines: Sequence[Line]) -> list[Line]:
        """Take fields from lines, sections and labelled lists. Returns the other list items."""
        others: list[Line] = []
        name, opener = "", None
        for index, line in enumerate(lines):
            if line.kind == "fence" and name in ("verify", "gates"):
                self.run(name, _script(lines, index))
            if line.kind not in ("heading", "text", "item"):
                continue
            if opener and not _continues(opener, line):
                name, opener = "", None
            found = list(stated_fields(line.text))
            if found and not found[0].value.strip("*_"):
                name, opener = found[0].name, line
            elif line.kind != "item" and (label := _label(line)):
                name, opener = label, line
            elif found and (line.box is None or found[0].name == "verify"):
                for each in found:
                    self.add(each.name, each.value)
            elif name and line.kind != "heading":
                self._add_listed(name, line, lines, index)
            else:
                self.add_inline(line.text)
                others += [line] if line.kind == "item" else []
        return others

    def _add_listed(self, name: str, line: Line, lines: Sequence[Line], index: int) -> None:
        if line.kind == "item":
            text = full_item_text(lines, index) if name == "acceptance" else line.text
            self.add(name, text, box=line.box)
        elif index and lines[index - 1].kind in ("item", "text") and line.indent:
            return
        elif name == "blockers" and len(line.text.split()) > 6:
            self.add("dependencies", line.text)
        elif name in ("verify", "gates"):
            self.run(name, _CODE.findall(line.text) if _ONLY_CODE.fullmatch(line.text) else [])
        elif re.search(r"\w", line.text) and not line.text.endswith(":"):
            self.add(name, line.text)

    @property
    def rank(self) -> float | None:
        return parse_rank(self.scalars.get("priority", ""))

    @property
    def rank_or_default(self) -> float:
        return DEFAULT_RANK if self.rank is None else self.rank

    @property
    def holding_labels(self) -> list[str]:
        return [label for label in self.labels if state_of_word(label) == "held"]

    @property
    def hold(self) -> str:
        return next((f'labelled "{label}"' for label in self.holding_labels), "")

    def apply_to(self, task: Task) -> Task:
        return replace(
            task,
            acceptance=tuple(self.acceptance),
            verify=tuple(self.verify),
            gates=None if self.gates is None else tuple(self.gates),
            agent=self.scalars.get("agent", ""),
            model=self.scalars.get("model", ""),
            labels=tuple(dict.fromkeys(self.labels)),
        )


def full_item_text(lines: Sequence[Line], index: int) -> str:
    """An item's text with the lines that it runs over."""
    end = index + 1
    while (
        end < len(lines) and lines[end].kind == "text" and not any(stated_fields(lines[end].text))
    ):
        if lines[end].number != lines[end - 1].number + 1:
            break
        end += 1
    return " ".join(line.text for line in lines[index:end])


def _label(line: Line) -> str:
    titled = line.kind == "heading" or (line.text.startswith("**") and line.text.endswith("**"))
    return field_name(strip_markup(line.text)) if titled else ""


def _continues(opener: Line, line: Line) -> bool:
    if opener.kind == "heading":
        return line.kind != "heading" or line.level > opener.level
    if opener.kind == "item":
        return line.indent > opener.indent
    return line.kind == "item" or line.indent > opener.indent or line.number == opener.number + 1


def _commands(value: str, name: str) -> list[str]:
    """The commands in a value, or none if it is a sentence for a person."""
    if _ONLY_CODE.fullmatch(value):
        return _CODE.findall(value)
    if name == "gates":
        return [] if _PROSE.match(value) or value.startswith("`") else [value]
    if not is_command(value.partition("\n")[0]):
        return []
    return [f"set -e\n{value}" if "\n" in value else value]


def _script(lines: Sequence[Line], fence: int) -> list[str]:
    if lines[fence].text.strip().lower() not in _SHELLS:
        return []
    end = fence + 1
    while end < len(lines) and lines[end].kind == "code":
        end += 1
    code = [line.raw.removeprefix(" " * lines[fence].indent) for line in lines[fence + 1 : end]]
    code = [row[2:] for row in code if row.startswith("$ ")] or code
    if len(code) > 1 and _STATEFUL.search("\n".join(code)):
        return ["\n".join(["set -e", *code])]
    return [row.strip() for row in code if row.strip() and not row.lstrip().startswith("#")]
