"""Reading the report in an agent's final message.

A missing status only costs a second question, so whatever is unclear gives no status.
"""

import re
from dataclasses import dataclass
from typing import Literal

from treadle.core.claim_layout import Field, is_final_report, report_fields
from treadle.core.events import Claim
from treadle.core.text import inert

Status = Literal["completed", "blocked", "failed"]
FIELD_LIMIT = 4000
_STATUS = re.compile(r"^\W*(completed|blocked|failed)(?![^\W_])(.*)$", re.IGNORECASE)
# "status: completed | blocked | failed" is our own instruction, echoed.
_ALTERNATIVE = re.compile(r"^\W*(?:or\W+)?(?:completed|blocked|failed)\b", re.IGNORECASE)
_HEDGE = re.compile(
    r"^\s*\?|^\W*(?:partial|partly|in part|mostly|almost|only|but|except|not\b|\d+ ?(?:%|of |/)"
    r"|with (?!no |0 |zero )(?:\w+ ){0,2}(?:error(?! handling\W*$)|errors|failures?|failing)\b)",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(
    r"\W*(?:not|partial\w*|incomplete|unfinished|in.progress|failure|error)\b", re.IGNORECASE
)
_ORNAMENTS = r"[-\s*_`.!✅✔✓☑🟢🎉\ufe0f]*+"
_DONE = re.compile(rf"{_ORNAMENTS}(?:completed?|done)(?: successfully)?{_ORNAMENTS}", re.IGNORECASE)
# A check may print the status of a service or of an HTTP request.
_HEALTHY = re.compile(
    r"\W*(?:(?i:ok|success\w*|passed|finished|healthy|active|running)|0|\d{3}(?: [A-Z]\w+)*)\W*"
)
_NOTHING = re.compile(
    r"\W*+(?:(?:none|nothing|n/?a|no)(?: follow[- ]?ups?| else| further)?(?: is| are)?"
    r"(?: needed| required| necessary)?)?\W*+",
    re.IGNORECASE,
)
# A pleasantry is a stock phrase among words that name nothing in particular.
_FILLER = (
    r"(?:please|just|if|is|there|i|m|am|you|d|would|like|want|need|have|to|ask|reach|out|any"
    r"|anything|else|more|other|further|or|questions|changes?|changed|adjustments|tweaks|help)\b"
)
_PLEASANTRY = re.compile(
    rf"\W*+(?:{_FILLER}\W++)*(?:let me know|feel free|don.t hesitate|(?:happy|glad) to help"
    rf"|hope (?:this|that) helps|anything else|thanks|thank you)(?:\W++{_FILLER})*\W*+",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s+\w)|(?=\n)")


@dataclass(frozen=True)
class Statement:
    status: Status | None
    claim: Claim


def parse(message: str, prompt: str = "") -> Statement:
    """The last status counts. `completed` must be plain, unquoted and uncontradicted."""
    if prompt and prompt.strip() in message:
        message = message.replace(prompt.strip(), "")
    message = inert(message[-200_000:])
    before, written = report_fields(message)
    trimmed = [*written[:-1], *map(_without_pleasantries, written[-1:])]
    status = _status(trimmed, final=is_final_report(message, before, trimmed))
    fields = trimmed if status == "completed" else written
    texts = {each.name: each.text for each in fields}
    claim = Claim(
        _value(texts.get("summary", "")) or _value(_remark(fields)),
        _value(texts.get("verification", "")),
        _value(texts.get("follow-up", "")),
    )
    return Statement(status, claim)


def _status(fields: list[Field], *, final: bool) -> Status | None:
    """Other words and layouts than we ask for also occur in files and notes.

    So they count only in a `final` report, and with nothing else on their line.
    """
    stated: list[str] = []
    statuses = [each for each in fields if each.name == "status"]
    all_nested = all(each.nested for each in statuses)
    for each in statuses:
        said, as_asked = _STATUS.match(each.value), each.first.layout == "line"
        if said and _ALTERNATIVE.match(said[2]):
            continue
        if said and said[1].lower() != "completed":
            # Under another field it may be the agent's own status, or that of something else.
            unclear = "completed" in stated and (each.nested or not as_asked)
            stated.append("" if unclear else said[1].lower())
        elif (
            said and as_asked and (not each.nested or (all_nested and _DONE.fullmatch(each.value)))
        ):
            stated.append("" if _HEDGE.match(said[2]) else "completed")
        elif final and not each.nested and _DONE.fullmatch(each.value):
            stated.append("completed")
        elif as_asked and not each.nested and _casts_doubt(each.value, stated):
            stated.append("")
    match stated[-1:]:
        case ["completed"] if len(set(stated)) == 1:
            return "completed"
        case ["blocked"]:
            return "blocked"
        case ["failed"]:
            return "failed"
    return None


def _casts_doubt(value: str, stated: list[str]) -> bool:
    """Tell whether a status in other words than we ask for may mean that work is left."""
    if "completed" in stated:
        return not (_DONE.fullmatch(value) or _HEALTHY.fullmatch(value))
    return bool(_UNFINISHED.match(value))


def _remark(fields: list[Field]) -> str:
    """Return what follows the last status, which stands in for a missing summary."""
    for each in reversed(fields):
        said = _STATUS.match(each.value)
        if each.name == "status" and said and not _ALTERNATIVE.match(said[2]):
            return "\n".join((said[2], *each.below)).lstrip(" *_`.,:;-–—")
    return ""


def _value(text: str) -> str:
    value = text.strip()[:FIELD_LIMIT]
    return "" if _NOTHING.fullmatch(value) else value


def _without_pleasantries(field: Field) -> Field:
    text = field.text
    while len(last := _SENTENCE_END.split(text[-200:])[-1]) < 200 and _PLEASANTRY.fullmatch(last):
        text = text.removesuffix(last).rstrip().removesuffix("\n---").rstrip()
    # What follows a colon is quoted.
    return field if text.endswith(":") else Field(field.first, text.split("\n"), field.nested)
