"""Ids, and the many ways in which one task refers to another."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from treadle.core.model import digest

ID = r"(?:[A-Za-z]{1,12}[-_]?){0,2}\d{1,12}(?:\.\d{1,6}){0,9}[a-z]?"
_NOUN = r"(?:task|issue|ticket|story|item|step|slice)s?"
_OWN = rf"(?![Pp]\d\b)(?:#|(?i:{_NOUN})[ -]#?)?(?:(?:[A-Z]{{1,10}}[-_]?){{1,2}}|[a-z])?"
_OWN += r"\d{1,12}(?:\.\d{1,6}){0,9}[a-z]?"
_STANDARD = r"(?!(?:UTF|SHA|ISO|RFC|AES|GPT|COVID)-?\d)"
_LEADING_ID = re.compile(
    rf"{_STANDARD}(?:\*\*({_OWN})[.:]?\*\*|\[({_OWN})\](?!\()|\(({_OWN})\)"
    rf"|(?:\*\*)?(?:({_OWN})(?=[:.)](?:\s|\*)|\s+[-–—]\s)"
    r"|(#\d+|\d+(?:\.\d+)+[a-z]?|(?:T\d+|[A-Z]\d{3,}|[A-Z]{1,10}-\d+)[a-z]?)(?=\s)))"
    r"[:.)]?\s*(?:[-–—]\s+)?"
)
_NOTHING = re.compile(
    r"[\W_]*(?:$|(?:none|nothing|n/?a|nil|null|no|ninguno|aucun)(?![^\W_]))", re.I
)
_LINK = re.compile(r"\[\[([^\[\]|]*)[^\[\]]*\]\]|\[([^\[\]]*)\]\(([^()]*)\)")
_ASIDE = re.compile(r"[(（][^()（）]*[)）]")
_SEPARATOR = re.compile(r"[,;&、，]|\s(?:and|\+|/)\s")
_TOKEN = re.compile(rf"(?:{_NOUN} )?([^\s:]+\.md\b|(?:[\w.-]+/)?#?{ID}(?!\w))[ .]*", re.I)
_MENTION = re.compile(rf"(?<![\w/.-])(?:[\w/.-]+\.md\b|#\d+|{_NOUN} #?{ID}|[A-Z]+-?\d+\b)")
_RANGE = re.compile(r"#?([A-Za-z]*-?)(\d{1,6}) ?(?:[-–]|\.\.|to|through) ?#?\1?(\d{1,6})")
_TRIM = " \t*_`'\"“”[]<>.:"


class Reference(NamedTuple):
    text: str
    sure: bool = True
    """It is certainly meant to name tasks. Otherwise it may be prose, and only ids count."""


def split_id(text: str) -> tuple[str, str]:
    """The id that `text` opens with, if any, and the rest."""
    match = _LEADING_ID.match(text)
    if not match or match.end() == len(text):
        return "", text
    own = next(group for group in match.groups() if group)
    return re.sub(rf"(?i)^(?:{_NOUN} )?#?", "", own), text[match.end() :]


def slug(title: str, context: str = "") -> str:
    """A short id that depends only on the task's own words and its parent's."""
    words = re.findall(r"[^\W_]+", title.lower())
    short = "-".join(words)
    if len(short) <= 32 and words and not context and not re.search(r"[+#<>=*%$@]", title):
        return short
    short = short[:28].rsplit("-", 1)[0] if len(short) > 27 else short
    return f"{short or 'task'}-{digest(context + title)[:4]}"


def key(name: str) -> str:
    """The same for `#2`, `2`, `02` and `Task 2`, and for titles that differ only in marks."""
    name = name.strip(_TRIM).casefold().removesuffix(".md")
    name = re.sub(rf"^(?:{_NOUN}[ _-]?)?#?(?=\d)", "", name)
    name = re.sub(r"(?<![\d.])0+(?=\d)|[`*]|(?<=[a-z])[-_](?=\d)", "", name)
    return " ".join(name.replace("-", " ").replace("_", " ").split())


def resolve(reference: Reference, find: Callable[[str], str | None]) -> list[str]:
    """The ids of the tasks referred to. A name that `find` does not know is kept as written."""
    whole = reference.text.strip()
    if found := find(whole):
        return [found]
    if _NOTHING.match(whole):
        return []
    text = _LINK.sub(_link_target, whole)
    text = re.sub(r"[`*]|~~", "", _ASIDE.sub("", text))
    ids: list[str] = []
    unknown: list[str] = []
    describing = False
    for part in filter(None, (part.strip(_TRIM) for part in _SEPARATOR.split(text))):
        if found := find(part):
            ids.append(found)
            continue
        names, rest = _leading_names(part)
        # After `01: Parser`, the words `, 2 passes` still belong to that title.
        prose = (describing or not reference.sure) and rest[:1].isalpha()
        if names and not (prose and names[0].isdigit()):
            certain = reference.sure or not rest
            ids += [find(name) or name for name in names if certain or find(name)]
        elif mentioned := list(_mentions(part, find)):
            ids += mentioned
        elif reference.sure and not describing:
            unknown.append(part)
        describing = describing or bool(ids and rest)
    if not ids and reference.sure:
        return list(_mentions(whole, find)) or [whole.strip(_TRIM)]
    return ids + unknown


def _link_target(link: re.Match[str]) -> str:
    target = (link[3] or "").partition("#")[0]
    return target if target.endswith(".md") and "://" not in target else link[1] or link[2] or ""


def _mentions(text: str, find: Callable[[str], str | None]) -> Iterator[str]:
    return filter(None, map(find, _MENTION.findall(text)))


def _leading_names(part: str) -> tuple[list[str], str]:
    if (span := _RANGE.fullmatch(part)) and 0 < int(span[3]) - int(span[2]) <= 100:
        numbers = range(int(span[2]), int(span[3]) + 1)
        return [f"{span[1]}{number:0{len(span[2])}}" for number in numbers], ""
    names: list[str] = []
    at = 0
    while token := _TOKEN.match(part, at):
        # In `03 OAuth2 login`, only the first word is an id.
        if names and token[1][0].isalpha() != names[0][0].isalpha():
            break
        names.append(token[1])
        at = token.end()
    return names, part[at:]
