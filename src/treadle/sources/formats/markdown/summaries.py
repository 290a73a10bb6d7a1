"""This module joins a plan's summary, a list or a table of its phases, with their sections.

The box or row "Phase 2" and the heading "Phase 2" are one task. If the boxes in its section are
tasks too, as in a roadmap of GSD, they are its children. Otherwise the section is its body.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from treadle.sources.formats.markdown import headings
from treadle.sources.formats.markdown.blocks import Blocks
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.text.outline import Outline, Part


def join_sections(
    result: ParseResult, outline: Outline, blocks: Blocks, summaries: Mapping[Part, int]
) -> None:
    """`summaries` gives, for each part that has one, the index of the entry that sums it up."""
    if not summaries:
        return
    result.state_of_status = None  # A parent's mark decides whether its children are held.
    index_by_line = {entry.line_numbers[0]: index for index, entry in enumerate(result.entries)}
    sections = headings.read(outline, blocks, list(summaries)).entries
    indexes = list(summaries.values())
    for section, index in zip(sections, indexes, strict=True):
        summary = result.entries[index]
        summary.aliases += section.aliases
        summary.blockers = [*summary.blockers, *section.blockers]
        if section.parent_index is not None and summary.parent_index is None:
            summary.parent_index = indexes[section.parent_index]
        inside = (index_by_line.get(number) for number in section.line_numbers)
        children = [result.entries[at] for at in inside if at is not None and at != index]
        for child in children:
            if child.parent_index is None:
                child.parent_index = index
            # The work goes in the order of the summary, wherever the sections stand.
            rank, *_, position = child.task.priority
            child.task = replace(child.task, priority=(rank, index, position))
            if summary.task.status == "done":
                child.hold_for("its phase is marked as finished")
        if not children:
            _take_body(summary, section)


def hold_in_finished_or_blocked_phases(result: ParseResult, blocks: Blocks) -> None:
    """Hold the open tasks that stand under a heading such as "Phase 1 ✅" or a blocked phase."""
    entry_by_line = {entry.line_numbers[0]: entry for entry in result.entries}
    for part, block in blocks.items():
        if not block.label or part is block.outline.title:
            continue
        if word := "finished" if block.is_stated_done else block.holding_word:
            for line in part.all_lines():
                if entry := entry_by_line.get(line.number):
                    entry.hold_for(f"{block.label.noun} {block.label.number} is marked as {word}")


def _take_body(summary: Entry, section: Entry) -> None:
    own, task = summary.task, section.task
    summary.task = replace(
        own,
        body="\n\n".join(filter(None, (task.body, own.body))),
        acceptance=own.acceptance + task.acceptance,
        verify=own.verify + task.verify,
        allow=own.allow + task.allow,
    )
    summary.line_numbers = [*summary.line_numbers, *section.line_numbers]
    if task.status == "done":
        summary.hold_for("its section is marked as finished")
