"""Ids, and the many ways in which one task refers to another."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from treadle.sources.tasks.ids import DECORATION, ID, NOUN

_NOTHING = re.compile(
    r"[\W_]*(?:$|(?:none|nothing|n/?a|nil|null|no|ninguno|aucun)(?![^\W_]))", re.I
)
_LINK = re.compile(r"\[\[([^\[\]|]*)[^\[\]]*\]\]|\[([^\[\]]*)\]\(([^()]*)\)")
_ASIDE = re.compile(r"[(（][^()（）]*[)）]")
_SEPARATOR = re.compile(r"[,;&、，]|\s(?:and|\+|/)\s")
_TOKEN = re.compile(rf"(?:{NOUN} )?([^\s:]+\.md\b|(?:[\w.-]+/)?#?{ID}(?!\w))[ .]*", re.I)
_MENTION = re.compile(rf"(?<![\w/.-])(?:[\w/.-]+\.md\b|#\d+|{NOUN} #?{ID}|[A-Z]+-?\d+\b)")
_RANGE = re.compile(r"#?([A-Za-z]*-?)(\d{1,6}) ?(?:[-–]|\.\.|to|through) ?#?\1?(\d{1,6})")


class Reference(NamedTuple):
    text: str
    is_certain: bool = True
    """It is certainly meant to name tasks. Otherwise it may be prose, and only ids count."""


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
    for part in filter(None, (part.strip(DECORATION) for part in _SEPARATOR.split(text))):
        if found := find(part):
            ids.append(found)
            continue
        names, rest = _leading_names(part)
        # After `01: Parser`, the words `, 2 passes` still belong to that title.
        prose = (describing or not reference.is_certain) and rest[:1].isalpha()
        if names and not (prose and names[0].isdigit()):
            certain = reference.is_certain or not rest
            ids += [find(name) or name for name in names if certain or find(name)]
        elif mentioned := list(_mentions(part, find)):
            ids += mentioned
        elif reference.is_certain and not describing:
            unknown.append(part)
        describing = describing or bool(ids and rest)
    if not ids and reference.is_certain:
        return list(_mentions(whole, find)) or [whole.strip(DECORATION)]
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
