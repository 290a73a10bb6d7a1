"""This module finds the headings that are tasks, in a plan whose headings need not be numbered.

Most headings in a document are not tasks. One is evidently a task if it has a box, a task's id, a
status, or a field such as "Verify". Plain headings count only where the user or the file's name
says that the text is a backlog.
"""

import re
from collections.abc import Iterator

from treadle.sources.formats.markdown.blocks import Block, Blocks
from treadle.sources.formats.markdown.checklist import Item
from treadle.sources.formats.markdown.context import Context
from treadle.sources.tasks.fields import field_name
from treadle.sources.tasks.ids import split_id
from treadle.sources.tasks.statuses import heading_state, match_status_word
from treadle.sources.text.markdown import Line
from treadle.sources.text.outline import Outline, Part

_TASK_NAME = re.compile(r"\W*(?:(?i:task|issue|ticket|story) #?\d|T\d|[A-Z]{1,10}-\d|[A-Z]\d{3})")
_GROUP_HEADING = re.compile(
    r"\W*(?:phase|milestone|sprint|stage|wave|week|notes?\W*$|legend\W*$)", re.I
)
_DETAIL_HEADING = re.compile(
    r"\W*(?:notes?|legend|links|references|overview|about|context|description|details)\W*", re.I
)

_ABOUT_THE_WORK = re.compile(r"\W*(?:(?:N?FR|AC|ADR|REQ|SC)-|Step )?\d")


def evident_tasks(outline: Outline, blocks: Blocks, items: list[Item]) -> list[Part]:
    """Return the parts that are certainly tasks, and those on their levels that look alike."""
    candidates = [block for block in blocks.values() if _may_be_task(block)]
    certain = _certain_tasks(candidates, items)
    if any(_is_story_or_task(block) for block in certain):
        candidates = [block for block in candidates if not _only_describes_work(block)]
    levels = {block.level for block in certain}
    tasks = {
        block.part
        for block in candidates
        if block in certain or (block.level in levels and _looks_like_task(block))
    }
    if tasks and not items and len(tasks) < len(candidates):
        # One task that states a field must not hide its plain neighbours under "Active".
        plain, _ = plain_tasks(outline, blocks)
        tasks.update(part for part in plain if part.level in levels and _is_under_status(part))
    return [part for part in outline.parts if part in tasks]


def is_named_as_task(block: Block) -> bool:
    return block.has_box or bool(_TASK_NAME.match(block.text))


def _is_story_or_task(block: Block) -> bool:
    return bool(_TASK_NAME.match(block.text)) and not _ABOUT_THE_WORK.match(block.text)


def _only_describes_work(block: Block) -> bool:
    """Tell whether a heading beside "Task 1" or "US-1" is a requirement, a step or a chapter."""
    return bool(_ABOUT_THE_WORK.match(block.text)) and not block.own_slots()


def _may_be_task(block: Block) -> bool:
    if not block.text:
        return False
    if block.has_box:
        return True
    return block.level > 1 and not field_name(block.text) and not _GROUP_HEADING.match(block.text)


def _certain_tasks(blocks: list[Block], items: list[Item]) -> set[Block]:
    """Return the blocks that have the strongest sign of being tasks that occurs in the file."""
    if boxed := {block for block in blocks if block.has_box}:
        return boxed
    with_status = {
        block
        for block in blocks
        if block.status_field and match_status_word(block.status_field.text)
    }
    if named := set(filter(is_named_as_task, with_status)):
        return named
    # Above boxes that are tasks, any other heading is only their group.
    if any(item.context.tests_level <= 2 for item in items):
        return set()
    return with_status | {
        each for each in blocks if is_named_as_task(each) or _has_task_field(each)
    }


def _looks_like_task(block: Block) -> bool:
    explicit_id, _ = split_id(block.text)
    return bool(explicit_id or block.status_field or _has_task_field(block))


def _has_task_field(block: Block) -> bool:
    return any(
        re.match(r"\W*(?:verify|blocked.by|depends.on)\**:", line.text, re.I)
        for line in block.part.lines
        if line.kind in ("text", "item")
    )


def plain_tasks(outline: Outline, blocks: Blocks) -> tuple[list[Part], list[Line]]:
    """Return the parts that do not group others, and the lines outside them that may be work."""
    top = list(_below_title(outline.root))
    top_level = min((part.level for part in top), default=0)
    tasks: list[Part] = []
    titles = (part for part in outline.parts if part.level == 1 and part is not outline.title)
    unread = [part.heading for part in titles if part.text and not part.children]
    pending = [(part, False) for part in reversed(top)]
    while pending:
        part, is_in_group = pending.pop()
        text = blocks[part].text
        if _is_detail(text):
            continue
        content = [line for line in part.lines if line.kind in ("text", "item")]
        subheadings = list(_below_title(part))
        has_subheading = bool(subheadings) and not _is_detail(subheadings[0].text)
        if _states_status(text) or _GROUP_HEADING.match(text):
            is_group = has_subheading or part.level == top_level
        else:
            is_group = has_subheading and not (content and is_in_group)
        if is_group:
            unread += [line for line in content if line.kind == "item" or not has_subheading]
            pending += [(each, True) for each in reversed(subheadings)]
        else:
            tasks.append(part)
    return tasks, sorted(unread, key=lambda line: line.number)


def bullets_may_be_the_work(tasks: list[Part]) -> bool:
    """Tell whether the bullets under these plain headings are as likely the tasks as they are."""
    first_lines = (next((n for n in part.lines if n.kind != "blank"), None) for part in tasks)
    opens_with_list = any(line and line.kind == "item" for line in first_lines)
    return opens_with_list and not any(map(_is_under_status, tasks))


def _below_title(part: Part) -> Iterator[Part]:
    """Yield the parts directly below `part`, passing through titles and empty headings."""
    for child in part.children:
        if child.level > 1 and child.text:
            yield child
        else:
            yield from _below_title(child)


def _is_under_status(part: Part) -> bool:
    return any(group.level > 1 and _states_status(group.text) for group in part.ancestors())


def _states_status(heading: str) -> bool:
    return bool(heading_state(heading) or Context().under_heading(heading, 2).hold)


def _is_detail(heading: str) -> bool:
    return bool(field_name(heading) or _DETAIL_HEADING.fullmatch(heading))
