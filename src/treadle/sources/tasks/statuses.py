"""This module interprets and rewrites the words that people use for status and priority."""

import re
from typing import Literal

from msgspec.structs import replace

from treadle.core.model import Status, Task

State = Literal["open", "started", "done", "held"]
"""A "held" task is not finished, but must not be worked."""

_WORDS: dict[State, str] = {
    "open": "open, todo, to do, pending, ready, ready for agent, ready for dev, new, backlog,"
    " ready for development, not started, not done, planned, queued, reopened, approved,"
    " unstarted, incomplete, afk, selected for development, up next, available, failing",
    "started": "in progress, inprogress, doing, started, wip, active, ongoing, partial,"
    " partially done, in development",
    "done": "done, complete, completed, closed, resolved, finished, fixed, merged, shipped,"
    " implemented, passed, passing, verified",
    "held": "blocked, on hold, hold, deferred, postponed, wontfix, won't fix, wont fix, won't do,"
    " cancelled, canceled, rejected, duplicate, obsolete, superseded, dropped, abandoned, skip,"
    " skipped, draft, drafts, archive, archived, icebox, someday, later, waiting, paused, review,"
    " in review, ready for review, claimed, needs triage, needs info, needs human,"
    " ready for human, not planned, triage, pinned, hooked, failed, code review, in qa,"
    " error, testing, in testing, removed, ready for qa, ready to merge, ready for done",
}
_STATES = {word: state for state, words in _WORDS.items() for word in words.split(", ")}
_LONGEST_FIRST = "|".join(sorted(_STATES, key=len, reverse=True)).replace(" ", "[ _-]")
_STATUS = re.compile(rf"[\W_]{{0,12}}({_LONGEST_FIRST})(?![^\W_]|-\w)", re.I | re.A)
# A symbol is an emoji, an arrow or an empty box that stands beside a status word.
_SYMBOL = r"(?:[\u2190-\u2bff\U0001f000-\U0001faff\ufe0f\u200d]+|\[ \])"
_SYMBOL_WITH_SPACES = re.compile(rf"{_SYMBOL} *| +{_SYMBOL}")
_UNFINISHED_SYMBOL = re.compile(r"[?❓❌✗✘🔲⬜☐🚧⏳⚠🔄🟡🔴½~]|\[ \]")
_PERCENTAGE = re.compile(r"[ ,:–—-]*[(\[]?\d+ ?%[)\]]?")
# There are endless ways to say "not quite", so this lists what may follow a word for done.
_WHEN_AND_WHERE = re.compile(
    r"\(was .*\)|\[[^\[\]]*\]\([^()]*\)|https?://\S+|`[^`]*`|\b100 ?%|(?:\bby )?@[\w-]+"
    r"|\b(?:\d{4}-\d\d-\d\d[T\d:.Z+]*|\d+/\d+/\d+|[a-z]+-\d+|(?=[a-f]*\d)[\da-f]{7,40}"
    r"|v?\d+(?:st|nd|rd|th)?|on|in|at|via|see|as of|and|to|into|today|yesterday|pr|mr|commits?"
    r"|main|master|release|version|sprint|utc|successfully|tested|deployed|released|archived"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?"
    r"|may|june?|july?|aug(?:ust)?|sept?(?:ember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?"
    rf"|{_WORDS['done'].replace(', ', '|')})\b",
    re.I,
)

_STATE_SYMBOLS: dict[State, str] = {"open": "⬜🔲☐⏳📋", "started": "🚧🔄🟡", "done": "✅✓✔☑"}
_STATE_BY_SYMBOL = {symbol: state for state, each in _STATE_SYMBOLS.items() for symbol in each}
STATUS_SYMBOL = f"[{''.join(_STATE_BY_SYMBOL)}]\ufe0f?"
# These words name a status only as a heading, such as a column of a board.
_HEADING_WORDS: dict[State, str] = {
    "open": "next, now, today, this week, inbox, remaining, pendiente, pendientes, por hacer,"
    " a fazer, à faire, offen, zu erledigen",
    "started": "in process, en progreso, en curso, em andamento, en cours, in arbeit",
    "done": "hecho, hechos, hechas, terminado, terminadas, completado, completadas, feito,"
    " concluído, concluídas, fait, terminé, terminées, erledigt, fertig, fatto, completato,"
    " готово, сделано, выполнено, 已完成, 完成, 完了, 완료",
}
_HEADING_STATES = {
    word: state for state, each in _HEADING_WORDS.items() for word in each.split(", ")
}
_HEADING_FILLERS = {"tasks", "items", "issues", "work", "features", "phases", "stories", "bugs"}
_HEADING_FILLERS |= {"recently", "already", "tareas", "tarefas", "tâches", "aufgaben"}

_RANKS = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2}
_RANKS |= {"low": 3, "lowest": 4, "blocker": 0, "major": 1, "minor": 3, "trivial": 4}
DEFAULT_RANK = 2.0
_WRAPPING = " \t\"'()[]"


def state_of_word(word: str) -> State | None:
    """Return what a word means when it stands alone, as the name of a folder or a label does."""
    return _STATES.get(word.lower().replace("-", " ").replace("_", " ").strip())


def heading_state(text: str) -> State | None:
    """Return the state that a heading such as "✅ Completed tasks" gives the tasks under it."""
    words = re.findall(r"[^\W\d_]+(?:'t)?", text.partition("(")[0].lower())
    name = " ".join(word for word in words if word not in _HEADING_FILLERS)
    return state_of_word(name) or _HEADING_STATES.get(name)


def state_of_symbol(text: str) -> State | None:
    """Return what a status means that is only a sign, such as a tick."""
    return _STATE_BY_SYMBOL.get(text.strip(" *\ufe0f"))


def match_status_word(text: str) -> re.Match[str] | None:
    """Match the status word, as group 1, that opens a value such as `✅ Done (2 May)`."""
    return _STATUS.match(text)


def state_of_status(text: str) -> State | None:
    """Return what the value of a status field means, or None if that is unclear.

    A word for done counts only if the rest of the value says no more than when or where.
    """
    word = match_status_word(text)
    if not word:
        return state_of_symbol(text)
    state = state_of_word(word[1])
    if state != "done":
        return state
    before, after = text[: word.start(1)], text[word.end(1) :]
    # "Closed (duplicate)" was never done, but "Done (archived)" was.
    remark_state = state_of_word(after.strip(_WRAPPING + "*:,-–—"))
    if remark_state == "held" and "archived" not in after.lower():
        return "held"
    without_yaml_comment = re.sub(r"""(?<=["']) +#.*""", "", after)
    unexplained = _WHEN_AND_WHERE.sub("", without_yaml_comment)
    if _UNFINISHED_SYMBOL.search(before + unexplained) or re.search(r"[^\W_]|[%/]", unexplained):
        return None
    return "done"


def status_spelling(text: str) -> str:
    """Return the status word with its symbol: `✅ Done` for `**✅ Done** (2 May)`."""
    word = match_status_word(text)
    if not word:
        return text if state_of_symbol(text) else ""
    spelling = word[1]
    if symbol_before := re.search(rf"{_SYMBOL} *", text[: word.start(1)]):
        spelling = symbol_before[0] + spelling
    if symbol_after := re.match(rf" *{_SYMBOL}", text[word.end(1) :]):
        spelling += symbol_after[0]
    return spelling


def replace_status_word(text: str, new_word: str) -> str:
    """Return the status `text` with `new_word` in place of its status word and symbol.

    A remark after the old word stays. If the task is now done, a percentage is removed, and a
    remark that would make the status unclear is put in the past: `Done (was open, ask Ann)`.
    """
    old_word = match_status_word(text)
    if not old_word or not state_of_status(text):
        return new_word
    before = _SYMBOL_WITH_SPACES.sub("", text[: old_word.start(1)])
    after = re.sub(rf" *{_SYMBOL}", "", text[old_word.end(1) :])
    if state_of_status(new_word) != "done":
        return before + new_word + after
    if not re.search(r"[^\W\d_]", after):
        after = _PERCENTAGE.sub("", after)
    if state_of_status(before + new_word + after) == "done":
        return before + new_word + after
    emphasis = before.strip()
    if after.endswith(emphasis[::-1]):
        # Any emphasis closes after the remark, as in `**open, ask Ann**`.
        remark = after[: len(after) - len(emphasis)]
        return f"{before}{new_word} (was {old_word[1]}{remark}){emphasis[::-1]}"
    closing, remark = after[: len(emphasis)], after[len(emphasis) :]
    return f"{before}{new_word}{closing} (was {old_word[1]}{remark})"


def with_status(task: Task, text: str, state: State, hold: str = "") -> Task:
    """Return `task` with the status that is spelt `text` and means `state`.

    `hold` is a reason not to work the task that does not come from its status.
    """
    status: Status = "open"
    if state == "done":
        status, hold = "done", ""
    elif state == "held" or hold:
        status, hold = "held", hold or _hold_reason(text)
    return replace(
        task, status=status, started=state == "started", status_text=text, hold_reason=hold
    )


def _hold_reason(status_text: str) -> str:
    word = status_text.strip(_WRAPPING)
    closing_remark = re.search(r"[(\[]([^()\[\]]+)[)\]]$", status_text)
    if closing_remark and not match_status_word(status_text):
        word = closing_remark[1]
    return f'marked "{word}"' if word else "listed among those not to be worked"


def task_state(task: Task) -> State:
    return "started" if task.started else task.status


def parse_rank(text: str) -> float | None:
    """Return a priority such as `high`, `P1` or `3` as a number. Lower numbers go first."""
    if number := re.match(r"\W*[pP]?(\d{1,9})\b", text):
        return float(number[1])
    for word in re.findall(r"[a-z]+", text.lower()):
        if word in _RANKS:
            return float(_RANKS[word])
    return None
