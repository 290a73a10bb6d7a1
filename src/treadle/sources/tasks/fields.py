"""This module collects the fields that a task states, such as its blockers and its criteria.

Each field has many usual labels. In Markdown it may be a line (`Blocked by: 02`), a table's row, a
labelled list, a section under a heading, or a phrase within a sentence.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from treadle.core.model import Task
from treadle.sources.tasks.commands import is_command
from treadle.sources.tasks.globs import globs_in, has_path_sign
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.statuses import DEFAULT_RANK, parse_rank, state_of_word
from treadle.sources.text.markdown import Line, strip_markup

_LABELS = {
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
    "allow": "allow",
    "agent": "agent",
    "model": "model",
    "labels": "label, labels, tags",
    "priority": "priority",
    "type": "type, kind, issue type",
}
_FIELD_BY_LABEL = {label: name for name, labels in _LABELS.items() for label in labels.split(", ")}
# This matches a label, as group 1, with its colon and markup: `**Blocked by:** `.
# A label in Chinese or Japanese may give the English one in brackets.
_FIELD = re.compile(
    r"[^\w`]{0,8}_{0,2}(?:\w{1,8}（)?([A-Za-z][A-Za-z _-]{0,24})）?[*_]{0,2} ?[:：](?:\*\*|__)?\s*"
)
_TABLE_ROW = re.compile(r"\|\s*\**([A-Za-z][A-Za-z _-]{0,24}):?\**\s*\|\s*([^|]*)\|$")
_FIELD_SEPARATOR = re.compile(r" [|·•] |(?<=\s)(?=\*\*[A-Z][\w ]{1,20}(?::\*\*|\*\*:))")
# This matches "depends on 2". The groups are the punctuation before it, a colon, and the names.
_INLINE_BLOCKER = re.compile(
    r"(^|[(\[]|[-–—,;.] )?[*_]{0,2}\b(?:depends on|blocked by|(?<=[(\[])(?:after|needs|requires)"
    r"|(?:depends|deps)(?=:))[*_]{0,2}(:)?[*_]{0,2} ((?:\[[^\[\]]*\]\([^()]*\)|[^()\[\]])+)",
    re.I,
)
_THIS_TASK = re.compile(r"\b(?:this(?: \w+)?|it)(?: is| also)? $", re.I)
# An example is `(agent: codex)`.
_INLINE_FIELD = re.compile(r"[(\[]([A-Za-z]{2,8}): ?((?:`[^`]*`|[^()\[\]`])+)[)\]]")
_CODE_SPAN = re.compile(r"`([^`]+)`")
# This matches code spans with at most a few stock words: "Run `a` and `b` (must pass)".
_ONLY_CODE = re.compile(
    r"(?:run )?(?:`[^`]+`(?:[ ,;]|and)*)+"
    r"(?:\(?(?:must |should )?(?:pass|succeed|exit)[\w ]*\)?)?\.?",
    re.I,
)
_PROSE = re.compile(
    r"(?:(?:the|that|an?|all|it|no|none|n/a|by|each|every|check|ensure|confirm|manual|manually"
    r"|make sure|users?|tests|run)(?:\s|$)|[A-Z][a-z]*\s)"
)
_SHELL_LANGUAGES = ("", "sh", "bash", "shell", "zsh", "console")
# After a line like these, the next line of a script cannot run as a command of its own.
_NEEDS_ONE_SHELL = re.compile(
    r"^(?:cd|export|source|\.|for|if|while|case|set) |^\w+=|<<|[\\|&{]$", re.M
)


class StatedField(NamedTuple):
    name: str
    value: str
    start: int
    """The field begins at this position in its line's text."""
    value_at: int
    """The value begins at this position in its line's text."""


def field_name(label: str) -> str:
    """Return the name of the field that a key or heading stands for, or the empty string."""
    words = re.findall(r"[^\W\d_]+", label.partition("(")[0].lower())
    return _FIELD_BY_LABEL.get(" ".join(words), "")


def stated_fields(text: str) -> Iterator[StatedField]:
    """Yield the fields of a table's row, or of a line like `Status: open | Blocked by: 02`."""
    if row := _TABLE_ROW.match(text):
        if (name := field_name(row[1])) and not _is_sentence(name, row[2]):
            yield StatedField(name, row[2].rstrip(), 0, row.start(2))
        return
    start = 0
    while label := _FIELD.match(text, start):
        name = field_name(label[1])
        # A command takes the rest of the line, since it may hold a pipe.
        separator = None if name in ("verify", "gates") else _next_separator(text, label.end())
        end = separator.start() if separator else len(text)
        value = text[label.end() : end].rstrip()
        if name and not _is_sentence(name, value):
            yield StatedField(name, value, start, label.end())
        if not separator:
            return
        start = separator.end()


def _is_sentence(name: str, value: str) -> bool:
    """Tell whether the label only opens a sentence, as in "Allow: users to log in"."""
    return name == "allow" and bool(value) and not globs_in(value)


def _next_separator(text: str, start: int) -> re.Match[str] | None:
    """Find the first separator after `start` that another field follows."""
    for separator in _FIELD_SEPARATOR.finditer(text, start):
        if _FIELD.match(text, separator.end()):
            return separator
    return None


@dataclass
class Fields:
    """This collects what one task states about itself."""

    scalars: dict[str, str] = field(default_factory=dict)
    """These are the fields that take one value, such as "id" and "agent". The first value wins."""
    blockers: list[Reference] = field(default_factory=list)
    parents: list[Reference] = field(default_factory=list)
    children: list[Reference] = field(default_factory=list)
    acceptance: list[str] = field(default_factory=list)
    verify: list[str] = field(default_factory=list)
    gates: list[str] | None = None
    """None leaves the project's gates in force. An empty list turns them off for the task."""
    allow: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)

    def add(self, name: str, value: str, *, box: str | None = None, exact: bool = False) -> None:
        """Add one value of the field `name`.

        `box` is the checkbox of the list item that holds the value. An `exact` value comes from
        structured data, so it is never prose.
        """
        if name in ("blockers", "dependencies", "prerequisites"):
            # "Dependencies: Node 20" names no task, but an unticked prerequisite is unmet.
            is_certain = exact or name == "blockers"
            if box is not None:
                is_certain = not box.strip()
            self.blockers.append(Reference(value, is_certain))
        elif name == "parent":
            self.parents.append(Reference(value))
        elif name == "children":
            self.children.append(Reference(value))
        elif name == "acceptance":
            self.acceptance.append(value)
        elif name == "gates" and exact:
            self._add_commands(name, [value])
        elif name in ("verify", "gates"):
            commands = _commands_in_value(value, name)
            self._add_commands(name, commands)
            if name == "verify" and not commands:
                self.acceptance.append(value)
        elif name == "allow":
            self.allow += globs_in(value)
        elif name == "labels":
            self.labels += filter(None, (word.strip(" `[]#*") for word in value.split(",")))
        elif name in ("agent", "model"):
            # "Model: User" describes the work; it does not choose who does it.
            if exact or re.fullmatch(r"[a-z][\w./:@\[\]-]*", value.strip("`")):
                self.scalars.setdefault(name, value.strip("`"))
        else:
            self.scalars.setdefault(name, value)

    def add_inline(self, text: str, *, title: bool = False) -> None:
        """Add `depends on 2` or `(agent: codex)` from within a title or a line of prose."""
        for match in _INLINE_BLOCKER.finditer(text):
            punctuation, colon, names = match.groups()
            # In a description, "04 depends on 03" may speak of any task.
            subject = text[max(0, match.start() - 20) : match.start()]
            if not (title or punctuation or not subject or _THIS_TASK.search(subject)):
                continue
            # "(depends on X)" names a task, while "(after lunch)" or "(needs care)" may not.
            is_explicit_note = match[0].lower().startswith(("(dep", "(blo", "[dep", "[blo"))
            is_certain = title and (bool(colon) or is_explicit_note)
            self.blockers.append(Reference(names.split(". ")[0], is_certain))
        for label, value in _INLINE_FIELD.findall(text):
            name = field_name(label)
            if name in ("id", "agent", "model", "verify", "allow", "priority"):
                self.add(name, value.strip())

    def add_lines(self, lines: Sequence[Line]) -> list[Line]:
        """Add the fields that `lines` state, and return the list items that belong to no field."""
        other_items: list[Line] = []
        # A heading or a label without a value opens a field, whose values follow on later lines.
        open_field = ""
        label_line: Line | None = None
        for index, line in enumerate(lines):
            if line.kind == "fence" and open_field in ("verify", "gates"):
                self._add_commands(open_field, _commands_in_code_block(lines, index))
            elif line.kind == "code" and open_field == "allow":
                self.add("allow", line.raw)
            if line.kind not in ("heading", "text", "item"):
                continue
            if label_line and not _is_under(label_line, line):
                open_field, label_line = "", None
            name, stated = _fields_of_line(lines, index, open_field)
            if name:
                open_field, label_line = name, line
            elif stated and (line.box is None or stated[0].name == "verify"):
                for stated_field in stated:
                    self.add(stated_field.name, stated_field.value)
            elif open_field and _is_value(open_field, line):
                self._add_line_under_label(open_field, lines, index)
            else:
                self.add_inline(line.text)
                if line.kind == "item":
                    other_items.append(line)
        return other_items

    def _add_line_under_label(self, name: str, lines: Sequence[Line], index: int) -> None:
        line = lines[index]
        if line.kind == "item":
            text = full_item_text(lines, index) if name == "acceptance" else line.text
            self.add(name, text, box=line.box)
        elif index and lines[index - 1].kind in ("item", "text") and line.indent:
            return  # The line only continues the one above.
        elif name == "blockers" and len(line.text.split()) > 6:
            self.blockers.append(Reference(line.text, is_certain=False))
        elif name in ("verify", "gates"):
            if _ONLY_CODE.fullmatch(line.text):
                self._add_commands(name, _CODE_SPAN.findall(line.text))
        elif re.search(r"\w", line.text) and not line.text.endswith(":"):
            self.add(name, line.text)

    def _add_commands(self, name: str, commands: Sequence[str]) -> None:
        if name == "verify":
            self.verify += commands
        elif commands:
            self.gates = [*(self.gates or ()), *commands]

    @property
    def rank(self) -> float | None:
        """Return the stated priority as a number. Lower numbers go first."""
        return parse_rank(self.scalars.get("priority", ""))

    @property
    def rank_or_default(self) -> float:
        return DEFAULT_RANK if self.rank is None else self.rank

    @property
    def holding_labels(self) -> list[str]:
        """Return the labels, such as "wontfix", that keep the task from being worked."""
        return [label for label in self.labels if state_of_word(label) == "held"]

    @property
    def hold(self) -> str:
        """Return the reason that the labels give not to work the task, or the empty string."""
        labels = self.holding_labels
        return f'labelled "{labels[0]}"' if labels else ""

    def apply_to(self, task: Task) -> Task:
        """Return `task` with the fields that do not refer to other tasks."""
        return replace(
            task,
            acceptance=tuple(self.acceptance),
            verify=tuple(self.verify),
            gates=None if self.gates is None else tuple(self.gates),
            allow=tuple(dict.fromkeys(self.allow)),
            agent=self.scalars.get("agent", ""),
            model=self.scalars.get("model", ""),
            labels=tuple(dict.fromkeys(self.labels)),
        )


def full_item_text(lines: Sequence[Line], index: int) -> str:
    """Return the text of the list item at `index`, joined with the lines that it wraps onto."""
    end = index + 1
    while end < len(lines):
        line = lines[end]
        is_adjacent = line.number == lines[end - 1].number + 1
        if line.kind != "text" or not is_adjacent or any(stated_fields(line.text)):
            break
        end += 1
    return " ".join(line.text for line in lines[index:end])


def full_item_texts(lines: Sequence[Line], items: Sequence[Line]) -> list[str]:
    """Return the full text of each of `items`, which are among `lines`."""
    indexes = {line.number: index for index, line in enumerate(lines)}
    return [full_item_text(lines, indexes[item.number]) for item in items]


def _fields_of_line(
    lines: Sequence[Line], index: int, open_field: str
) -> tuple[str, list[StatedField]]:
    """Return the name of the field that a line opens, if any, and the fields that it states."""
    line = lines[index]
    stated = list(stated_fields(line.text))
    opened = _field_opened_by(line, stated)
    # "Allow" is also a common first word of a criterion, or of a list of them.
    if opened == "allow":
        below = (lines[at] for at in range(index + 1, len(lines)) if lines[at].kind != "blank")
        first = next(below, None)
        if first and (first.kind == "fence" or _is_value("allow", first)):
            return opened, stated
        return "", [each for each in stated if each.value]
    if open_field == "acceptance" and line.kind == "item":
        stated = [each for each in stated if each.name != "allow" or has_path_sign(each.value)]
    return opened, stated


def _is_value(name: str, line: Line) -> bool:
    """Tell whether `line`, which stands under the label of the field `name`, is a value of it."""
    if line.kind == "heading":
        return False
    return name != "allow" or (line.box is None and bool(globs_in(line.text)))


def _field_opened_by(line: Line, stated: list[StatedField]) -> str:
    """Return the field's name if `line` is only a label, a heading or a bold title for a field."""
    if stated and not stated[0].value.strip("*_"):
        return stated[0].name
    is_bold_text = line.kind == "text" and line.text.startswith("**") and line.text.endswith("**")
    if line.kind == "heading" or is_bold_text:
        return field_name(strip_markup(line.text))
    return ""


def _is_under(label: Line, line: Line) -> bool:
    """Tell whether `line` still belongs to the field that `label` opened."""
    if label.kind == "heading":
        return line.kind != "heading" or line.level > label.level
    if label.kind == "item":
        return line.indent > label.indent
    return line.kind == "item" or line.indent > label.indent or line.number == label.number + 1


def _commands_in_value(value: str, name: str) -> list[str]:
    """Return the commands in a field's value, or none if the value is a sentence for a person."""
    if _ONLY_CODE.fullmatch(value):
        return _CODE_SPAN.findall(value)
    if name == "gates":
        return [] if _PROSE.match(value) or value.startswith("`") else [value]
    if not is_command(value.partition("\n")[0]):
        return []
    return [f"set -e\n{value}" if "\n" in value else value]


def _commands_in_code_block(lines: Sequence[Line], fence_index: int) -> list[str]:
    """Return a command for each line of a shell block, or one script if the lines share state."""
    fence = lines[fence_index]
    if fence.text.strip().lower() not in _SHELL_LANGUAGES:
        return []
    end = fence_index + 1
    while end < len(lines) and lines[end].kind == "code":
        end += 1
    code = [line.raw.removeprefix(" " * fence.indent) for line in lines[fence_index + 1 : end]]
    # In the transcript of a terminal, the lines without a prompt are output.
    prompted = [row.removeprefix("$ ") for row in code if row.startswith("$ ")]
    code = prompted or code
    if len(code) > 1 and _NEEDS_ONE_SHELL.search("\n".join(code)):
        return ["\n".join(["set -e", *code])]
    return [row.strip() for row in code if row.strip() and not row.lstrip().startswith("#")]
