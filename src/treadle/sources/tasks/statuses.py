"""The words that people use for a task's status and priority."""

import re
from typing import Literal

from msgspec.structs import replace

from treadle.core.model import Task

State = Literal["open", "started", "done", "held"]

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
    " error, testing, in testing, removed",
}
_STATES = {word: state for state, words in _WORDS.items() for word in words.split(", ")}
_LONGEST_FIRST = "|".join(sorted(_STATES, key=len, reverse=True)).replace(" ", "[ _-]")
_STATUS = re.compile(rf"[\W_]{{0,12}}({_LONGEST_FIRST})(?![^\W_]|-\w)", re.I | re.A)
_SIGN = r"(?:[\u2190-\u2bff\U0001f000-\U0001faff\ufe0f\u200d]+|\[ \])"
_SIGNS = re.compile(rf"{_SIGN} *| +{_SIGN}")
_NOT_YET = re.compile(r"[?❓❌✗✘🔲⬜☐🚧⏳⚠🔄🟡🔴½~]|\[ \]")
_PROGRESS = re.compile(r"[ ,:–—-]*[(\[]?\d+ ?%[)\]]?")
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

_RANKS = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2}
_RANKS |= {"low": 3, "lowest": 4, "blocker": 0, "major": 1, "minor": 3, "trivial": 4}
DEFAULT_RANK = 2.0
_WRAPPING = " \t\"'()[]"


def state_of_word(word: str) -> State | None:
    """What a word means on its own, as a folder's name or a label."""
    return _STATES.get(word.lower().replace("-", " ").replace("_", " ").strip())


def heading_state(text: str) -> State | None:
    """What a heading such as "✅ Completed tasks" says of all that is listed under it."""
    words = re.findall(r"[^\W\d_]+(?:'t)?", text.partition("(")[0].lower())
    return state_of_word(
        " ".join(word for word in words if word not in ("tasks", "items", "issues"))
    )


def match_status_word(text: str) -> re.Match[str] | None:
    """Group 1 is the status in a value such as `✅ Done (2 May)`."""
    return _STATUS.match(text)


def state_of_status(text: str) -> State | None:
    """A word for done counts only if the rest says no more than when or where."""
    if not (word := match_status_word(text)):
        return None
    if (state := state_of_word(word[1])) != "done":
        return state
    before, after = text[: word.start(1)], text[word.end(1) :]
    if (
        state_of_word(after.strip(_WRAPPING + "*:,-–—")) == "held"
        and "archived" not in after.lower()
    ):
        return "held"
    rest = _WHEN_AND_WHERE.sub("", re.sub(r"""(?<=["']) +#.*""", "", after))
    return None if _NOT_YET.search(before + rest) or re.search(r"[^\W_]|[%/]", rest) else "done"


def status_spelling(text: str) -> str:
    """A status with its sign and without its remark: `✅ Done` of `**✅ Done** (2 May)`."""
    if not (word := match_status_word(text)):
        return ""
    before = re.search(rf"{_SIGN} *", text[: word.start(1)])
    after = re.match(rf" *{_SIGN}", text[word.end(1) :])
    return (before[0] if before else "") + word[1] + (after[0] if after else "")


def replace_status_word(text: str, word: str) -> str:
    """`text` with `word` for its status. A remark after the old word stays.

    The old sign goes, as does a percentage. A remark that would cast doubt on done is put in
    the past: `Done (was open, ask Ann)`.
    """
    if not (old := match_status_word(text)) or not state_of_status(text):
        return word
    before = _SIGNS.sub("", text[: old.start(1)])
    after = re.sub(rf" *{_SIGN}", "", text[old.end(1) :])
    if state_of_status(word) != "done":
        return before + word + after
    after = _PROGRESS.sub("", after) if not re.search(r"[^\W\d_]", after) else after
    if state_of_status(before + word + after) == "done":
        return before + word + after
    opening = before.strip()
    if opening and opening[::-1] != after[-len(opening) :]:
        # Its emphasis closes before the remark.
        closing = after[: len(opening)]
        return f"{before}{word}{closing} (was {old[1]}{after[len(closing) :]})"
    return f"{before}{word} (was {old[1]}{after[: len(after) - len(opening)]}){opening[::-1]}"


def with_status(task: Task, text: str, state: State, hold: str = "") -> Task:
    """`task` with the status spelt `text`. `hold` is any other reason not to work it."""
    if state == "held":
        remark = (
            re.search(r"[(\[]([^()\[\]]+)[)\]]$", text) if not match_status_word(text) else None
        )
        word = remark[1] if remark else text.strip(_WRAPPING)
        hold = hold or (f'marked "{word}"' if word else "listed among those not to be worked")
    return replace(
        task,
        status="done" if state == "done" else "held" if hold else "open",
        started=state == "started",
        status_text=text,
        hold_reason="" if state == "done" else hold,
    )


def task_state(task: Task) -> State:
    return "started" if task.started else task.status


def parse_rank(text: str) -> float | None:
    """A stated priority (`high`, `P1`, `3`) as a number; lower goes first."""
    if number := re.match(r"\W*[pP]?(\d{1,9})\b", text):
        return float(number[1])
    words = re.findall(r"[a-z]+", text.lower())
    return next((float(_RANKS[word]) for word in words if word in _RANKS), None)
