"""A block is a part of the outline, together with the status that is stated for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from treadle.sources.formats.markdown.dialects import Label, label_of
from treadle.sources.tasks.slots import Slot, box_slot, find_status_line, remark_slot
from treadle.sources.tasks.statuses import State, heading_state
from treadle.sources.text.outline import Outline, Part

# GSD counts a phase's plans in a line such as "Plans: 2/2 plans complete".
_ALL_PLANS_DONE = re.compile(
    r"\W*Plans\W+([1-9]\d*)/\1 (?:plans? )?(?:complete|executed)[^,;]*$", re.I
)
# Other held statuses, such as "testing" or "draft", do not say that a phase's boxes must wait.
_STOPS_WORK = re.compile(
    r"\W*(blocked(?! by no)|deferred|skipped|cancell?ed|on hold|postponed|dropped|abandoned)\b",
    re.I,
)


@dataclass(eq=False)
class Block:
    outline: Outline
    part: Part
    label: Label | None
    title_slot: Slot
    """This is the slot in the heading itself, which is a box or a remark."""
    text: str
    """This is the heading's text without that box or remark."""
    has_box: bool
    summary_cell: Slot | None = None
    """A table elsewhere in the document may give the block's status in this cell."""

    @property
    def level(self) -> int:
        return self.part.level

    @cached_property
    def status_field(self) -> Slot | None:
        """Return the slot of a status field below the heading, unless the heading has a box."""
        if self.has_box:
            return None
        lines = list(self.part.lines)
        for child in self.part.children:
            if child.text.lower().startswith("status"):
                lines += [child.heading, *child.lines]
        return find_status_line(self.outline.document.text, lines)

    def own_slots(self) -> list[Slot]:
        """Return the slots in and under the heading that state a status."""
        in_title = self.title_slot if self.has_box or self.title_slot.text else None
        return [slot for slot in (in_title, self.status_field) if slot]

    @property
    def is_stated_done(self) -> bool:
        slots = filter(None, (*self.own_slots(), self.summary_cell))
        if any(slot.meaning == "done" for slot in slots):
            return True
        return any(_ALL_PLANS_DONE.match(line.text) for line in self.part.lines)

    @property
    def holding_word(self) -> str:
        """Return the word, such as "blocked", by which a status stops the work under the block."""
        slots = filter(None, (*self.own_slots(), self.summary_cell))
        texts = (slot.text.replace(self.text, "") for slot in slots)
        return next((word[1].lower() for word in map(_STOPS_WORK.match, texts) if word), "")


Blocks = dict[Part, Block]


def blocks_of(outline: Outline) -> Blocks:
    return {part: _block(outline, part) for part in outline.parts}


def _block(outline: Outline, part: Part) -> Block:
    start = part.heading.text_at
    boxed = box_slot(part.text, start)
    is_numbered = bool(label_of(part.text))
    slot, text = boxed or remark_slot(part.text, start, is_numbered_heading=is_numbered)
    return Block(outline, part, label_of(text), slot, text, bool(boxed))


def group_states(blocks: Blocks, part: Part) -> Iterator[State]:
    """Yield what headings such as "Completed" or "Phase 1 ✅" say of `part`, the nearest first."""
    for group in part.ancestors():
        if group.level > 1:
            if state := heading_state(group.text):
                yield state
            elif blocks[group].label and blocks[group].is_stated_done:
                yield "done"
