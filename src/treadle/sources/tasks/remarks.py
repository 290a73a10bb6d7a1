"""This module finds a status that is a remark in a task's title, such as `(done)` or a tick."""

import re
from collections.abc import Iterable
from datetime import date

from treadle.sources.tasks.statuses import (
    STATUS_SYMBOL,
    State,
    match_status_word,
    state_of_status,
    state_of_word,
)

# Examples are `✅ Title`, `DONE: Title` and todo.txt's `x 2024-05-02 Title`.
_LEADING_REMARK = re.compile(
    r"[✅✓✔]\ufe0f? *|x (?:(?:\d{4}-\d\d-\d\d ){1,2}|(?=[A-Z(]))|\**(?:DONE|RESOLVED)\b[*: -]*"
    r"|\**(?:Done|Resolved)(?::\**|\*\*:?) |[(\[](?i:done|resolved)[)\]] "
)
# Examples are `Title - done`, `Title @done` and `Title (on hold)`. Group 1 is a word in brackets.
_TRAILING_REMARK = re.compile(
    r"(?<=\S) (?:[(\[]([A-Za-z' _-]{3,20})[)\]]|[-–—] \**(?i:done|resolved)\**|@done(?:\(.*\))?"
    r"|[✅✓✔]\ufe0f?(?: ?\**(?i:done|completed?)\**)?)$"
)
_STRUCK_THROUGH = re.compile(r"~~(.+?)~~.*")
DEFAULT_DONE_STYLE = ("", " (done)")

# A longer remark opens with a sign, a bracket or a dash, as in `Title - COMPLETE (2 May)`.
_REMARK_START = re.compile(rf"(?<=\S) +(?:[-–—|] +|(?=\**(?:[(\[]|{STATUS_SYMBOL})))")
# An example is `Phase 1: ✅ Title`. Group 1 is the tick.
_TICK_AFTER_NUMBER = re.compile(r"[^\d]{1,20}\d[\d.]*[a-z]?[:.]? (?:[-–—] )?([✅✓✔]\ufe0f? *)")
# After a dash, other words for a status may well be the title, as in `Phase 5 - Testing`.
_PLAIN_STATUS = re.compile(r"\W*(?:completed?|in.progress|not.started|deferred|skipped)\W*", re.I)


def split_remark(text: str, *, is_numbered_heading: bool = False) -> tuple[str, State]:
    """Return a title without its status remark, and what the remark means.

    Plans note all kinds of progress in a heading such as "Phase 2". In any other title, a longer
    remark counts only if it says that the task is done.
    """
    if struck := _STRUCK_THROUGH.fullmatch(text):
        return struck[1], "done"
    leading = _LEADING_REMARK.match(text)
    if leading and leading.end() < len(text):
        return text[leading.end() :], "done"
    for start in _REMARK_START.finditer(text):
        state = _state_of_remark(text[start.end() :], is_numbered_heading)
        if state == "done" or (state and is_numbered_heading):
            return text[: start.start()], state
    if trailing := _TRAILING_REMARK.search(text):
        state = state_of_word(trailing[1]) if trailing[1] else "done"
        if state:
            return text[: trailing.start()], state
    if is_numbered_heading and (tick := _TICK_AFTER_NUMBER.match(text)):
        return text[: tick.start(1)] + text[tick.end(1) :], "done"
    return text, "open"


def _state_of_remark(remark: str, is_numbered_heading: bool) -> State | None:
    """Return what the end of a title says of its status. A doubtful "done" holds the task."""
    symbol = re.match(rf"\W{{0,3}}?({STATUS_SYMBOL})", remark)
    word = match_status_word(remark)
    if not word:
        # Only a date or the like may follow a sign, or it is a part of the title.
        is_alone = symbol and state_of_status(f"done {remark[symbol.end() :]}")
        return state_of_status(symbol[1]) if symbol and is_alone else None
    stands_out = symbol or (
        word[1].isupper() and word[1].lower() not in ("new", "testing", "review")
    )
    if stands_out:
        return state_of_status(remark) or "held"
    if is_numbered_heading and _PLAIN_STATUS.fullmatch(word[1]):
        state = state_of_status(remark)
        return state if state == "done" or _PLAIN_STATUS.fullmatch(remark) else None
    return None


def done_style(texts: Iterable[str], *, todo_txt: bool = False) -> tuple[str, str]:
    """Return what to write before and after a finished title, like the first one in `texts`."""
    todo_txt_prefix = f"x {date.today()} "
    for text in texts:
        title, state = split_remark(text)
        if state != "done":
            continue
        before, _, after = text.partition(title)
        if before == "~~":
            return "~~", "~~"
        if before.startswith("x "):
            before = todo_txt_prefix
        after = re.sub(r"(?<=@done)\(.*", "", after)
        # A date, or a word such as "shipped", is true only of its own task.
        if not re.search(r"\d|shipped|merged|verified|passed", after, re.I):
            return before, after
    return (todo_txt_prefix, "") if todo_txt else DEFAULT_DONE_STYLE
