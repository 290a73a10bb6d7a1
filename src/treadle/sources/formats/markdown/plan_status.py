"""This module keeps a plan that says it is finished from being worked again."""

import re
from pathlib import PurePosixPath

from treadle.core.text import one_line
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.slots import find_status_line
from treadle.sources.tasks.statuses import state_of_status, state_of_word, with_status
from treadle.sources.text.markdown import strip_markup
from treadle.sources.text.outline import Outline

_ABANDONED = re.compile(r"\W*(?:superseded|abandoned|cancell?ed|obsolete|archived)\b", re.I)


def apply(result: ParseResult, outline: Outline) -> None:
    """Let the plan's own status, or a folder such as completed/, speak for its open tasks."""
    name = outline.document.name
    status = one_line(strip_markup(_stated_status(result, outline)), 40)
    folder = PurePosixPath(name).parent.name
    is_filed = result.format != "checklist" and state_of_word(folder) == "done"
    is_done = state_of_status(status) == "done"
    is_stated = is_done or bool(_ABANDONED.match(status))
    if not (is_stated or is_filed) or all(each.task.status != "open" for each in result.entries):
        return
    cause = f'the plan has the status "{status}"' if is_stated else f"the plan is in {folder}/"
    if (is_done or not is_stated) and not any(each.task.status_text for each in result.entries):
        effect = "its tasks count as done"
        for entry in result.entries:
            entry.task, entry.words = with_status(entry.task, "", "done"), {}
    elif is_stated:
        effect = "its open tasks are held"
        for entry in result.entries:
            entry.hold_for(cause)
    else:
        effect = "the tasks that it shows as open may have been done"
    result.warnings.append(f"{name}: {cause}, so {effect}")


def _stated_status(result: ParseResult, outline: Outline) -> str:
    """Return the status in the frontmatter, or above the tasks, or the empty string."""
    if field := re.search(r"""^status: *["']?([^"'\r\n]*)""", outline.frontmatter, re.M):
        return field[1]
    top = outline.title or outline.root
    lines = [*outline.root.lines, *(outline.title.lines if outline.title else ())]
    for part in top.children:
        if re.match(r"\W*status\b", part.text, re.I):
            lines += [part.heading, *part.lines]
    first_task = min(number for entry in result.entries for number in entry.line_numbers)
    above = [line for line in lines if line.number < first_task and line.kind != "item"]
    slot = find_status_line(outline.document.text, above)
    return slot.text if slot else ""
