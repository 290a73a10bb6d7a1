"""This module reads the status and the claim from the report in an agent's final message.

A missing status only costs a second question to the agent, while a wrong one could accept
unfinished work. So a report that is unclear in any way gives no status.
"""

import re
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import astuple

from treadle.core.claim_layout import Field, is_final_report, report_fields
from treadle.core.results import Claim
from treadle.core.subject import proposed_subject
from treadle.core.text import printable

Status = Literal["completed", "blocked", "failed", "partial"]
FIELD_LIMIT = 4000
_UNCLEAR = "unclear"
_STATUS = re.compile(
    r"^\W*(?P<word>completed|blocked|failed|partial)(?![^\W_])(?P<rest>.*)$", re.IGNORECASE
)
# A second status word shows an echo of the prompt's "status: completed | blocked | ...".
_ANOTHER_STATUS = re.compile(r"^\W*(?:or\W+)?(?:completed|blocked|failed)\b", re.IGNORECASE)
# This matches words that limit "completed", such as "?", "partly", "3 of 5" or "with errors".
_HEDGE = re.compile(
    r"^\s*\?|^\W*(?:partial|partly|in part|mostly|almost|only|but|except|not\b|\d+ ?(?:%|of |/)"
    r"|with (?!no |0 |zero )(?:\w+ ){0,2}(?:error(?! handling\W*$)|errors|failures?|failing)\b)",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(
    r"\W*(?:not|partial\w*|incomplete|unfinished|in.progress|failure|error)\b", re.IGNORECASE
)
_DECORATION = r"[-\s*_`.!✅✔✓☑🟢🎉\ufe0f]*+"
_DONE = re.compile(
    rf"{_DECORATION}(?:completed?|done)(?: successfully)?{_DECORATION}", re.IGNORECASE
)
# A check may print the status of a service or of an HTTP request.
_HEALTHY_STATUS = re.compile(
    r"\W*(?:(?i:ok|success\w*|passed|finished|healthy|active|running)|0|\d{3}(?: [A-Z]\w+)*)\W*"
)
# This matches a field that says nothing, such as "none", "n/a" or "no follow-up needed".
_NOTHING = re.compile(
    r"\W*+(?:(?:none|nothing|n/?a|no)(?: follow[- ]?ups?| questions?| notes| else| further)?"
    r"(?: is| are)?(?: needed| required| necessary)?)?\W*+",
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
# These words say that a check was left out, as in "could not run" or "the tests were not run".
_NOT_VERIFIED = re.compile(
    r"(?:\bnot|n['’]t|\bcannot|\bunable to|\bno way to|\bnone (?:could|was|were))"
    r"(?: (?:be|been|able|possible|to|yet|fully|actually))*"
    r" (?:run|execute|executed|verify|verified|test|tested)\b"
    r"|\bun(?:tested|verified)\b(?! \w)|^\W*(?:skipped|none\b(?! of)|not possible)"
    r"|\bonly (?:read|reviewed|inspected) the\b"
    r"|\bno (?:se )?(?:pud[eo]|puede|ha podido) (?:ejecutar|verificar|probar)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s+\w)|(?=\n)")


@dataclass(frozen=True)
class AgentReport:
    """This is what the agent reported. `status` is None if the agent gave no clear status."""

    status: Status | None
    claim: Claim


def parse(message: str, prompt: str = "") -> AgentReport:
    """Read the report in `message`, and ignore any echo of `prompt`.

    The last status counts, but `completed` counts only if it is unqualified, not quoted, and not
    contradicted by another status.
    """
    if prompt and prompt.strip() in message:
        message = message.replace(prompt.strip(), "")
    message = printable(message[-200_000:])
    preamble, fields = report_fields(message)
    fields = _trimmed(fields)
    status = _status(fields, is_final=is_final_report(message, preamble, fields))
    # The optional fields are only read now, so that they cannot make a report look final.
    _, fields = report_fields(message, optional=True)
    # In a report of unfinished work, "let me know" may be a real request, so it is kept.
    if status == "completed":
        fields = _trimmed(fields)
    texts = {field.name: field.text for field in fields if not _repeats_form(field, prompt)}
    claim = Claim(
        _field_value(texts.get("summary", "")) or _field_value(_text_after_status(fields)),
        _field_value(texts.get("verification", "")),
        _field_value(texts.get("follow-up", "")),
        _field_value(texts.get("question", "")),
        _field_value(texts.get("notes", "")),
        proposed_subject(texts.get("commit", "")),
    )
    return AgentReport(status, claim)


def merge(first: AgentReport, second: AgentReport) -> AgentReport:
    """Return the second report, with what it leaves out taken from the first."""
    pairs = zip(astuple(second.claim), astuple(first.claim), strict=True)
    return AgentReport(second.status or first.status, Claim(*(new or old for new, old in pairs)))


def admits_unverified(verification: str) -> bool:
    """Tell whether the `verification` of a report says that some check was not made."""
    return bool(_NOT_VERIFIED.search(verification))


def _repeats_form(field: Field, prompt: str) -> bool:
    """Tell whether an optional field only repeats the prompt's description of it."""
    return field.value.startswith("optional") and f"\n{field.name}: {field.value}\n" in prompt


def _trimmed(fields: list[Field]) -> list[Field]:
    return [*fields[:-1], *map(_without_pleasantries, fields[-1:])]


def _status(fields: list[Field], *, is_final: bool) -> Status | None:
    """Return the status that the status fields give when they are taken together."""
    status_fields = [field for field in fields if field.name == "status"]
    all_nested = all(field.nested for field in status_fields)
    readings: list[str] = []
    for field in status_fields:
        reading = _read_status(
            field, after_completed="completed" in readings, all_nested=all_nested, is_final=is_final
        )
        if reading:
            readings.append(reading)
    match readings[-1:]:
        case ["completed"] if len(set(readings)) == 1:
            return "completed"
        case ["blocked"]:
            return "blocked"
        case ["failed"]:
            return "failed"
        case ["partial"]:
            return "partial"
    return None


def _read_status(
    field: Field, *, after_completed: bool, all_nested: bool, is_final: bool
) -> str | None:
    """Return the status in one field, or _UNCLEAR, or None if the field is to be ignored.

    The prompt asks for a line such as "status: completed". Other words and layouts also occur in
    files and notes, so they mean `completed` only in a final report and with nothing after them.
    """
    is_line = field.first.layout == "line"
    says_only_done = _DONE.fullmatch(field.value)
    if match := _STATUS.match(field.value):
        word = match["word"].lower()
        if _ANOTHER_STATUS.match(match["rest"]):
            return None
        if word != "completed":
            # In such a place it may be the agent's own status, or that of something else.
            if after_completed and (field.nested or not is_line):
                return _UNCLEAR
            return word
        if is_line and (not field.nested or (all_nested and says_only_done)):
            return _UNCLEAR if _HEDGE.match(match["rest"]) else "completed"
    if field.nested:
        return None
    if is_final and says_only_done:
        return "completed"
    if is_line and _may_mean_unfinished(field.value, after_completed):
        return _UNCLEAR
    return None


def _may_mean_unfinished(value: str, after_completed: bool) -> bool:
    """Tell whether a status in other words than the prompt asks for may mean that work is left."""
    if after_completed:
        return not (_DONE.fullmatch(value) or _HEALTHY_STATUS.fullmatch(value))
    return bool(_UNFINISHED.match(value))


def _text_after_status(fields: list[Field]) -> str:
    """Return what follows the last status word, which is used when there is no summary."""
    for field in reversed(fields):
        match = _STATUS.match(field.value)
        if field.name == "status" and match and not _ANOTHER_STATUS.match(match["rest"]):
            return "\n".join((match["rest"], *field.below)).lstrip(" *_`.,:;-–—")
    return ""


def _field_value(text: str) -> str:
    value = text.strip()[:FIELD_LIMIT]
    return "" if _NOTHING.fullmatch(value) else value


def _without_pleasantries(field: Field) -> Field:
    """Return the field without its closing pleasantries, such as "Hope this helps"."""
    text = field.text
    while True:
        last_sentence = _SENTENCE_END.split(text[-200:])[-1]
        if len(last_sentence) >= 200 or not _PLEASANTRY.fullmatch(last_sentence):
            break
        text = text.removesuffix(last_sentence).rstrip().removesuffix("\n---").rstrip()
    # After a colon the sentence is a quotation, and belongs to the field.
    if text.endswith(":"):
        return field
    return Field(field.first, text.split("\n"), field.nested)
