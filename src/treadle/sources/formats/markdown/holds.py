"""This module finds the words in a list item that keep it from being worked, such as `SKIP`."""

import re

from treadle.sources.tasks.statuses import state_of_status
from treadle.sources.text.document import Edit
from treadle.sources.text.markdown import Line, strip_markup

_HOLD_WORD = r"SKIP(?:PED)?|WONTFIX|DEFERRED|BLOCKED(?! BY)|CANCELL?ED|ON HOLD|OPTIONAL"
# The word stands in brackets in any case, or in capitals at either end of the item.
_HOLD_REMARK = re.compile(
    rf"(?:^| )\*{{0,2}}[(\[](?i:({_HOLD_WORD}))(?:(?::| [-–—])[^()\[\]]*)?[)\]]\*{{0,2}}"
    rf"|^\*{{0,2}}({_HOLD_WORD})(?::\*{{0,2}}|\*\*:?| [-–—]|(?= )) "
    rf"| [-–—]{{1,2}} \*{{0,2}}({_HOLD_WORD})\b.*| \*{{0,2}}({_HOLD_WORD})\*{{0,2}}(?::.*)?$"
)
_STRUCK_THROUGH = re.compile(r"(?:\S+ )?(~~)[^~]+(~~)(?=$| ?[^\w\s]| [A-Z]{4})")
# Examples are `[HUMAN]`, and `Manual:` at the start of the title, which may follow an id.
_FOR_A_PERSON = re.compile(
    r"(?:^| )[*`]{0,2}[(\[](?i:(?:needs.)?human(?:.only|.required)?|manual|hitl)[)\]][*`]{0,2}"
    r"|(?:^|(?<=[\d\]] )|(?<=\d[.:] ))"
    r"\*{0,2}(?:(?i:manual(?: step| test| check| qa)?|human)|CHECKPOINT)(?::\*{0,2}|\*\*:) "
)
# An example is `Title (Status: ready for human)`. Group 1 is the status.
_STATUS_IN_TITLE = re.compile(
    r" (?:[-–—|] |[(\[])?\*{0,2}Status(?::\*{0,2}|\*\*:) ([\w -]+)[)\]]?$", re.I
)
_PLACEHOLDER = re.compile(r"(?:[\w.-]*\d[\w.-]*\W+)?TBD(?: \(.*)?")


def is_for_a_person(title: str) -> bool:
    return bool(_FOR_A_PERSON.search(title))


def split_hold(line: Line) -> tuple[str, str, tuple[Edit, ...]]:
    """Return an item's text without `SKIP` or the like, the reason, and the edits to remove it."""
    text, reason = line.text, ""
    spans: list[tuple[int, int]] = []
    if text.startswith(("* ", "\\* ")):
        # Kiro writes an optional task as "- [ ]* Title".
        reason = "optional"
        spans.append((0, text.index(" ")))
    elif remark := _HOLD_REMARK.search(text):
        if remark[0].strip(" *()[]").lower() == "optional":
            reason = "optional"
        else:
            reason = f'marked "{strip_markup(remark[0]).strip("()[]:-–— ")}"'
            start, end = remark.span()
            if start == 0 and text.startswith(" ", end):
                end += 1
            spans.append((start, end))
    elif words := _FOR_A_PERSON.search(text) or _held_status(text):
        # These words stay in the title, and so in the id, by which finished work is known.
        reason = f'marked "{strip_markup(words[0]).strip("()[]:-–—|` ")}"'
    elif _PLACEHOLDER.fullmatch(text):
        reason = "not planned yet"
    if struck := _STRUCK_THROUGH.match(text):
        reason = reason or "struck through"
        for tildes in (struck.span(1), struck.span(2)):
            if not any(start <= tildes[0] < end for start, end in spans):
                spans.append(tildes)
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    edits = tuple(Edit(line.text_at + start, line.text_at + end, "") for start, end in spans)
    return text.strip() or line.text, reason, edits


def _held_status(text: str) -> re.Match[str] | None:
    status = _STATUS_IN_TITLE.search(text)
    return status if status and state_of_status(status[1]) == "held" else None
