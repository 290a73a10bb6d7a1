"""What a format reports, and how that becomes tasks with unique ids and resolved references."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from treadle.core.model import Task
from treadle.ports import Mark
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.statuses import State
from treadle.sources.text.document import Edit

FLAG_SEPARATOR = "\0"
"""Joins a status word and a flag such as `passes` in one `status_text`."""


class EditableValue(NamedTuple):
    """A value in the text, or the place where it would go."""

    text: str
    span: tuple[int, int]
    frame: tuple[str, str] = ("", "")
    erase: Edit | None = None

    def write(self, text: str) -> list[Edit]:
        if text == self.text:
            return []
        if not text and self.erase:
            return [self.erase]
        return [Edit(*self.span, self.frame[0] + text + self.frame[1] if text else "")]


@dataclass(slots=True)
class Entry:
    """A task as its format found it, before other tasks are known."""

    task: Task
    slot: tuple[int, int]
    """Where `task.status_text` stands or, if there is none, where it would go."""
    frame: tuple[str, str] = ("", "")
    """What goes around a status that is written where there was none."""
    erase: Edit | None = None
    """Takes the status out altogether."""
    flag: EditableValue | None = None
    words: Mapping[Mark, str] | None = None
    """How its status is spelt for each mark. One that is left out cannot be written."""
    hold: str = ""
    """A reason not to work it, other than its status."""
    release_edits: tuple[Edit, ...] = ()
    """Takes that reason out."""
    has_explicit_id: bool = True
    scope: str = ""
    """The part of the source within which its numbers count."""
    heading: str = ""
    """Tells it from a task with the same words and no id."""
    aliases: tuple[str, ...] = ()
    blockers: Sequence[Reference] = ()
    blocks: Sequence[Reference] = ()
    parents: Sequence[Reference] = ()
    children: Sequence[Reference] = ()
    parent_index: int | None = None
    """The index of its parent's entry."""
    epic: bool = False
    warnings: tuple[str, ...] = ()

    def write(self, text: str) -> list[Edit]:
        """The edits that make the status read `text`."""
        word, _, flag = text.partition(FLAG_SEPARATOR)
        old = self.task.status_text.partition(FLAG_SEPARATOR)[0]
        edits = EditableValue(old, self.slot, self.frame, self.erase).write(word)
        return edits + self.flag.write(flag) if self.flag else edits


@dataclass
class ParseResult:
    """What a format found in one file."""

    entries: list[Entry]
    state_of_status: Callable[[str], State] | None = None
    """Given if a status of the same length can change nothing else, which saves reading again."""
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    prepare_edits: Sequence[Edit] = ()
    """Makes room for statuses in a file that has none."""
    is_single_task: bool = False
    """The file is one task, not a list."""
    is_clearly_backlog: bool = True
    """It is a backlog beyond doubt, even if nobody named the file."""
    format: str = ""
    """Its name, if the reader knows several."""
    update_tool: Callable[[Path, str, str], None] | None = None
    """Gives a task's new status to the tool that owns the file, before the file is edited."""
