"""This module reads the text of one of GSD's plans as a task."""

import re
from pathlib import PurePosixPath

from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.sources.files.dialects import gsd_summary
from treadle.sources.files.dialects.gsd_names import summary_path
from treadle.sources.formats.records import add_field
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.fields import Fields, field_name
from treadle.sources.tasks.statuses import state_of_status, with_status
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import clear_boxes, strip_markup
from treadle.sources.text.tree import Node

# The objective's text starts after any heading, and is not another tag.
_OBJECTIVE = re.compile(r"<objective>\s*+(?>(?:#.*\s*)?)([^<](?s:.*))")
_SENTENCE_END = re.compile(
    r"\.\s|</objective>"
    r"|\n[ \t]*(?:\r?\n|[-*\d]|Purpose:|Output:)"  # A blank line, a list or a field follows.
)
_OTHER_TITLES = (
    r"<title>(.+?)</title>",
    r"(?m)^# +(.+)",
    r"<n(?:ame)?>(?:Task \d+: )?(.+?)</n",  # This is the name of the plan's first step.
)
# This matches the start of a title such as "Phase 2, Plan 01: Lend a book".
_TITLE_PREFIX = re.compile(r"^(?:(?:Phase|Plan) [\d.-]+[:,\s–—-]+(?=[A-Z]))+")


def read(document: Document, task_id: str, header: Node, text_start: int) -> Entry:
    """Only the frontmatter has fields. The checks within a plan are for the agent to run."""
    fields = Fields()
    for key, node in header.members.items():
        add_field(fields, field_name(key), node)
    must_haves = header.get("must_haves")
    fields.acceptance += [
        each.as_text() for each in must_haves.items or must_haves.get("truths").items
    ]
    text = document.text[text_start:]
    if criteria := re.search(r"<success_criteria>(.*?)</success_criteria>", text, re.S):
        fields.acceptance += re.findall(
            r"(?m)^[ \t]*(?:[-*]|\d+\.) +(?:\[.\] +)?(.*\S)", criteria[1]
        )
    title = strip_markup(header.get("title").text or _title(text)).rstrip(".:")
    draft = gsd_summary.draft_name(PurePosixPath(summary_path(document.name)).name)
    body = (
        clear_boxes(document.text.replace("\r\n", "\n")).strip()
        + f"\n\nIf you write a summary, save it beside this plan as {draft}."
        " A SUMMARY file means that the plan is done, so only Treadle creates that."
    )
    task = Task(
        task_id,
        one_line(_TITLE_PREFIX.sub("", title), 200) or f"Plan {task_id}",
        body,
        priority=(fields.rank_or_default,),
        location=f"{document.name}:1",
    )
    needs_person = header.get("autonomous").text.lower() in ("false", "no")
    hold = "it needs a person (autonomous: false)" if needs_person else fields.hold
    status = header.get("status").text
    if state_of_status(status) in ("done", "held"):
        hold = f'marked "{status}", without a summary'
    return Entry(with_status(fields.apply_to(task), "", "open", hold), slot=(0, 0), hold=hold)


def _title(text: str) -> str:
    """Return the first sentence of the objective, or else the first other title."""
    if objective := _OBJECTIVE.search(text):
        return _SENTENCE_END.split(objective[1], maxsplit=1)[0].strip()
    return next((match[1] for each in _OTHER_TITLES if (match := re.search(each, text))), "")
