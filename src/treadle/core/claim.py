"""Reading the report in an agent's final message."""

import re
from dataclasses import dataclass, field
from typing import Literal

from treadle.core.claim_layout import Line, report_lines
from treadle.core.events import Claim
from treadle.core.text import inert

FIELD_LIMIT = 4000
_STATUS = re.compile(r"^\W*(completed|blocked|failed)(?![^\W_])(.*)$", re.IGNORECASE)
# "status: completed | blocked | failed" is our own instruction, echoed.
_ALTERNATIVE = re.compile(r"^\W*(?:or\W+)?(?:completed|blocked|failed)\b", re.IGNORECASE)
_HEDGE = re.compile(
    r"^\s*\?|^\W*(?:partial|partly|in part|mostly|almost|only|but|except|not\b|\d+ ?(?:%|of |/))",
    re.IGNORECASE,
)
# The word must end its clause, so that "done reading" and "complete failure" do not match.
_FINISHED = re.compile(
    r"(?:[\s*_`✅✔✓☑🟢\ufe0f]|- )*+(?:completed?|done)(?: successfully)?[\s*_`✅✔✓🎉\ufe0f]*+"
    r"((?:[.!,;(–—]|- ).*)?",
    re.IGNORECASE,
)
_RESERVATION = re.compile(
    r"n['’]t\b|[?❌⚠]|\b\d+ ?(?:%|of \d)|(?<!\b0 )(?<!\bno )\bfail"
    r"|\b(?:but|except|however|though|although|apart|not|cannot|unable|blocked|partial\w*|partly"
    r"|mostly|almost|only|remain\w*|still|pending|todo|yet|left|so far|for now|in progress)\b",
    re.IGNORECASE,
)
# In "status: failed is stored" the status is a sentence's subject, and so not the agent's own.
_VERB = re.compile(r"[`*_\"']* (?:is|are|now|means|gets|becomes|shows|appears)\b", re.IGNORECASE)
_WORD_THAT_IS_NO_REASON = re.compile(
    r"[`*_\"']* (?!(?:because|since|as|due|to|on|by|at|after|with|while|when|for|in|until|pending"
    r"|waiting|and|but|so|i|we|it|the|again|overall|tests?|checks?)\b)[^\W\d_]",
    re.IGNORECASE,
)
_NOTHING = re.compile(
    r"\W*(?:(?:none|nothing|n/?a|no)(?: follow[- ]?ups?| else| further)?(?: is| are)?"
    r"(?: needed| required| necessary)?)?\W*",
    re.IGNORECASE,
)
_PLEASANTRY = re.compile(
    r"\W*(?:please |just )?(?:"
    r"(?:let me know|feel free|don['’]t hesitate|reach out|(?:i['’]m |i am )?(?:happy|glad) to)\b"
    r".*\b(?:any(?:thing)?|questions?|further|more|else|help|assist|ask|what you think)\b.*"
    r"|if you (?:have|need|want|would like|['’]d like) any.*(?:let me know|feel free|ask).*"
    r"|(?:is there |do you need )?anything else\b.*|(?:i )?hope (?:this|that|it) helps"
    r"|thanks(?: again)?|thank you|cheers|enjoy|good luck|all set|happy coding|have a \w+ day"
    r")\W*",
    re.IGNORECASE,
)
_ORNAMENT = re.compile(r"[-\s*_\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]*")
_CAVEAT = re.compile(
    r"\b(?:note|warning|must|should|needs|ha(?:s|ve) to|but|however|except|although|manual\w*"
    r"|by hand|remember|remain\w*|still|todo|before)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?=\n)")


@dataclass(frozen=True)
class Statement:
    status: Literal["completed", "blocked", "failed"] | None
    claim: Claim


@dataclass
class _Field:
    first: Line
    lines: list[str] = field(default_factory=list)
    nested: bool = False
    """It is a list item under another field, so it may only be part of that field's text."""
    quoted: bool = False
    """The line before it ends with a colon."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def parse(message: str, prompt: str = "") -> Statement:
    """The last status counts. `completed` must be plain, unquoted and uncontradicted."""
    if prompt and prompt.strip() in message:
        message = message.replace(prompt.strip(), "")
    fields = _fields(report_lines(inert(message[-200_000:])))
    texts = {each.first.name: each.text for each in fields}
    if fields and fields[-1].first.name != "status":
        texts[fields[-1].first.name] = _without_pleasantries(fields[-1].text)
    status, remark = _status(
        [each for each in fields if each.first.name == "status"], alone=texts.keys() == {"status"}
    )
    claim = Claim(
        _value(texts.get("summary", "")) or _value(_without_pleasantries(remark)),
        _value(texts.get("verification", "")),
        _follow_up(texts.get("follow-up", "")),
    )
    return Statement(status, claim)


def _fields(lines: list[Line]) -> list[_Field]:
    fields: list[_Field] = []
    outer: Line | None = None
    previous = ""
    for line in lines:
        within = outer if outer and outer.name != "status" else None
        nested = within is not None and _is_under(line, within)
        if line.name and not _describes_the_work(line, within if nested else None):
            fields.append(_Field(line, [line.value], nested, previous.endswith(":")))
            if not nested:
                outer = line
        elif fields:
            fields[-1].lines.append(line.text)
        previous = line.text.strip(" \t*_") or previous
    return fields


def _is_under(line: Line, outer: Line) -> bool:
    return line.depth > outer.depth or (line.layout == "table" and outer.layout != "table")


def _describes_the_work(line: Line, parent: Line | None) -> bool:
    """Tell whether a list item or a table's row is only part of the text of its `parent` field."""
    if line.layout == "table":
        return parent is not None
    if line.name != "status":
        return False
    if not (said := _STATUS.match(line.value)):
        return parent is not None and line.layout != "heading"
    if line.depth and _VERB.match(said[2]):
        return True
    in_summary = parent is not None and parent.name == "summary"
    if not in_summary or said[2].lower().startswith(" successfully"):
        return False
    return bool(_WORD_THAT_IS_NO_REASON.match(said[2]))


def _status(
    fields: list[_Field], *, alone: bool
) -> tuple[Literal["completed", "blocked", "failed"] | None, str]:
    """Return the status and the remark after it. `alone` says that no other field was given."""
    stated: list[str] = []
    remark, as_asked, unknown = "", False, False
    for each in fields:
        value, _, below = each.text.partition("\n")
        said, finished = _STATUS.match(value), _FINISHED.fullmatch(value)
        if said and _ALTERNATIVE.match(said[2]):
            continue
        if said and said[1].lower() != "completed":
            # Under another field it may be the agent's own status, or that of a check.
            unclear = (each.nested or each.first.layout != "line") and "completed" in stated
            stated.append("" if unclear else said[1].lower())
            remark = f"{said[2]}\n{below}"
        elif said and each.first.layout == "line":
            stated.append("" if _HEDGE.match(said[2]) else "completed")
            remark, as_asked = f"{said[2]}\n{below}", True
        elif finished and not each.nested and not (alone and each.quoted):
            # Other words and layouts also occur in files and notes, so they are read strictly.
            remark = f"{finished[1] or ''}\n{below}"
            if _RESERVATION.search(_without_pleasantries(remark)):
                unknown = True
            else:
                stated.append("completed")
        else:
            unknown = True
    remark = remark.lstrip(" *_`.,:;-–—")
    match stated[-1:]:
        case ["completed"] if len(set(stated)) == 1 and (as_asked or not unknown):
            return "completed", remark
        case ["blocked"]:
            return "blocked", remark
        case ["failed"]:
            return "failed", remark
    return None, remark


def _value(text: str) -> str:
    value = text.strip()[:FIELD_LIMIT]
    return "" if _is_nothing(value) else value


def _is_nothing(text: str) -> bool:
    return bool(_NOTHING.fullmatch(text.strip()[:200]))


def _follow_up(text: str) -> str:
    """What comes after "none" only closes the message, unless it has a caveat."""
    value = _value(text)
    first, *rest = _SENTENCE_END.split(value, maxsplit=1)
    if any(map(str.isalpha, first)) and _is_nothing(first) and not _CAVEAT.search("".join(rest)):
        return ""
    return value


def _without_pleasantries(text: str) -> str:
    sentences = _SENTENCE_END.split(text)
    while sentences and _is_pleasantry(sentences[-1]):
        sentences.pop()
    return "".join(sentences)


def _is_pleasantry(sentence: str) -> bool:
    if _ORNAMENT.fullmatch(sentence):
        return True
    return len(sentence) < 200 and bool(_PLEASANTRY.fullmatch(sentence))
