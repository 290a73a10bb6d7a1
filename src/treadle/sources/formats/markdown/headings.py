"""This module makes a task from a heading, like `## [ ] 2 — Export invoices` or `## Phase 2`.

All that stands under the heading is the task's body. Its status is a box or a remark in the
heading, a field below it, or a cell in a table of contents. Without one, its own boxes decide.
"""

import re
from collections.abc import Iterator, Sequence

from treadle.core.model import Task
from treadle.sources.formats.markdown.blocks import Block, Blocks, group_states
from treadle.sources.formats.markdown.context import context_of
from treadle.sources.formats.markdown.holds import is_for_a_person
from treadle.sources.formats.markdown.specs import rank_by_position
from treadle.sources.formats.markdown.steps import STEP, Steps
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.fields import Fields, full_item_texts
from treadle.sources.tasks.ids import slug, split_id
from treadle.sources.tasks.remarks import DEFAULT_DONE_STYLE, done_style, split_remark
from treadle.sources.tasks.slots import (
    Slot,
    most_used_words,
    new_box,
    remark_slot,
    words_for_marks,
    write_together,
)
from treadle.sources.tasks.statuses import State
from treadle.sources.text.markdown import Line, clear_boxes, strip_markup
from treadle.sources.text.outline import Outline, Part

# In a list of files to change, "Verify: `src/app.py`" names a file to look at, and not a command.
_FILE_ITEM = re.compile(r"(Create|Modify|Test|Verify): `[^`\s]+\.\w+(?::[\d-]+)?`")
_OPTIONAL = re.compile(r"[(\[](optional|future|deferred)[)\]]", re.I)


def read(
    outline: Outline, blocks: Blocks, parts: Sequence[Part], *, boxes_give_status: bool = True
) -> ParseResult:
    """Return the result in which `parts` are the tasks."""
    reader = _Reader(outline, blocks, parts, boxes_give_status)
    result = ParseResult([reader.entry(part) for part in parts], format="headings")
    # Ids such as T001 come from spec-kit, where the order is a part of the plan.
    if all(re.fullmatch(r"T\d{3}\w?", entry.task.id) for entry in result.entries):
        phases_and_texts = [(part.parent, blocks[part].text) for part in parts]
        rank_by_position(result, outline.document.name, phases_and_texts)
    return result


class _Reader:
    """This learns how the file writes its statuses, and makes the entries for its tasks."""

    def __init__(
        self, outline: Outline, blocks: Blocks, parts: Sequence[Part], boxes_give_status: bool
    ) -> None:
        self._name = outline.document.name
        self._blocks = blocks
        self._index_by_part = {part: index for index, part in enumerate(parts)}
        self._boxes_give_status = boxes_give_status
        tasks = [blocks[part] for part in parts]
        self._uses_boxes = any(block.has_box for block in tasks)
        self._usual_words = most_used_words(b.status_field.text for b in tasks if b.status_field)
        self._done_style = done_style(block.part.text for block in tasks if block.label)

    def entry(self, part: Part) -> Entry:
        block, lines = self._blocks[part], list(self._own_lines(part))
        steps = Steps(lines)
        explicit_id, text = split_id(block.text)
        fields = _fields(text, [line for line in lines if line.number not in steps.left_out])
        if not block.label:  # In a long phase, a line such as "id: the key" describes the work.
            explicit_id = explicit_id or fields.scalars.get("id", "")
        slots, state = self._status(block, steps)
        title = strip_markup(text) or text
        task = Task(
            id=explicit_id or slug(title),
            title=title,
            body=_body(lines, block.status_field),
            priority=(fields.rank_or_default, self._index_by_part[part]),
            location=f"{self._name}:{part.heading.number}",
            equivalent_keys=_key_with_remark(block),
            finished_steps=() if state == "done" else steps.finished,
        )
        hold = steps.hold or self._hold(block, state)
        slot = slots[0]._replace(state=state)
        entry = slot.make_entry(task, fields, has_explicit_id=bool(explicit_id), hold=hold)
        if len(slots) > 1:
            write_together(entry, slots)
        ancestors = list(part.ancestors())
        indexes = (self._index_by_part.get(each) for each in ancestors)
        entry.parent_index = next((index for index in indexes if index is not None), None)
        groups = (each for each in ancestors if each.level > 1 and each not in self._index_by_part)
        entry.heading = next((group.text for group in groups), "")
        entry.line_numbers = [part.heading.number, *(line.number for line in lines)]
        if block.label:
            entry.aliases = (f"{block.label.noun} {block.label.number}", block.label.number)
        return entry

    def _own_lines(self, part: Part) -> Iterator[Line]:
        """Yield the lines under the heading, except those of the tasks that are nested there."""
        yield from part.lines
        for child in part.children:
            if child not in self._index_by_part:
                yield child.heading
                yield from self._own_lines(child)

    def _status(self, block: Block, steps: Steps) -> tuple[list[Slot], State | None]:
        """Return the slots to which a mark is written, and the state that they give the task."""
        slots = [self._with_words(slot, block) for slot in block.own_slots()]
        has_own_status = bool(slots)
        slots += filter(None, [block.summary_cell])
        states = [slot.meaning for slot in slots]
        if steps.boxes and self._boxes_give_status and not (has_own_status or self._uses_boxes):
            slots += steps.slots()
            states.append(steps.state)
        slots = slots or [self._new_slot(block)]
        if len(slots) == 1 and not slots[0].text.strip() and not steps.boxes:
            group_state = next(group_states(self._blocks, block.part), None)
            if group_state == "done":
                return [slots[0]._replace(words={})], "done"
            if group_state == "held":
                return slots, "held"
        # A mark that says done was made on purpose, while the others may only be out of date.
        return slots, "done" if "done" in states else next(iter(states), "open")

    def _with_words(self, slot: Slot, block: Block) -> Slot:
        if slot is block.status_field:
            return slot._replace(words=words_for_marks(slot.text, self._usual_words))
        return slot if block.has_box else self._remark_slot(block)

    def _remark_slot(self, block: Block) -> Slot:
        heading, is_numbered = block.part.heading, bool(block.label)
        style = self._done_style if is_numbered else DEFAULT_DONE_STYLE
        return remark_slot(heading.text, heading.text_at, style, is_numbered_heading=is_numbered)[0]

    def _new_slot(self, block: Block) -> Slot:
        """Return a place for a status that is written like those of the other tasks."""
        heading = block.part.heading
        if self._uses_boxes:
            return new_box(heading.text_at)
        if self._usual_words:
            words = words_for_marks("", self._usual_words)
            return Slot("", (heading.end, heading.end), ("\nStatus: ", ""), words=words)
        return self._remark_slot(block)

    def _hold(self, block: Block, state: State | None) -> str:
        if is_for_a_person(block.text):
            return "it is for a person"
        if block.label and (optional := _OPTIONAL.search(block.text)):
            return optional[1].lower()
        if state == "held" and (slots := block.own_slots()) and slots[0] is block.title_slot:
            return f'marked "{block.part.text.replace(block.text, "").strip(" ()[]-–—")}"'
        items = [line for line in block.part.lines if line.kind == "item" and not line.indent]
        if block.label and len(items) > 1 and all(item.text.startswith("✅") for item in items):
            return "all its items have a tick, but its heading has none"
        if "done" in group_states(self._blocks, block.part):
            return "listed among the finished tasks, but not marked as one"
        parent = block.part.parent
        return context_of(parent).hold if parent and parent not in self._index_by_part else ""


def _fields(title: str, lines: list[Line]) -> Fields:
    files = {line.number: m[1] for line in lines if (m := _FILE_ITEM.fullmatch(line.text))}
    if set(files.values()) - {"Verify"}:
        lines = [line for line in lines if line.number not in files]
    fields = Fields()
    fields.add_inline(title, title=True)
    items = fields.add_lines(lines)
    if not fields.acceptance:
        boxes = [item for item in items if item.box is not None and not STEP.match(item.text)]
        fields.acceptance = full_item_texts(lines, boxes)
    return fields


def _body(lines: list[Line], status_field: Slot | None) -> str:
    """Return the text under a heading without its status, so that no mark can change it."""
    if status_field:
        lines = [line for line in lines if not line.start <= status_field.span[0] <= line.end]
    texts = (line.raw if line.kind == "code" else clear_boxes(line.raw) for line in lines)
    return "\n".join(texts).strip().removesuffix("---").strip()


def _key_with_remark(block: Block) -> tuple[str, ...]:
    """Return the key that the first release gave a task, if it took its remark for its title."""
    full_text, _ = split_remark(block.part.text)
    if block.has_box or full_text == block.text:
        return ()
    explicit_id, text = split_id(full_text)
    return (Task(explicit_id or slug(strip_markup(text)), strip_markup(text)).key,)
