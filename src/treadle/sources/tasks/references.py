"""This module resolves the text by which one task refers to others.

Such a text may be a list of ids, a range such as `T1-T4`, a title, a link or a sentence.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from treadle.sources.tasks.ids import DECORATION, ID, NOUN

# This matches the ways to say "none".
_NOTHING = re.compile(
    r"[\W_]*(?:$|(?:none|nothing|n/?a|nil|null|no|ninguno|aucun)(?![^\W_]))", re.I
)
# Group 1 is the target of a wiki link. Groups 2 and 3 are a Markdown link's text and target.
_LINK = re.compile(r"\[\[([^\[\]|]*)[^\[\]]*\]\]|\[([^\[\]]*)\]\(([^()]*)\)")
_PARENTHESES = re.compile(r"[(（][^()（）]*[)）]")
_SEPARATOR = re.compile(r"[,;&、，]|\s(?:and|\+|/)\s")
# Group 1 is an id or the name of a Markdown file.
_NAME = re.compile(rf"(?:{NOUN} )?([^\s:]+\.md\b|(?:[\w.-]+/)?#?{ID}(?!\w))[ .]*", re.I)
_PHASE = r"(?i:phase|stage|milestone) \d+(?:\.\d+)*"
# This matches a name that can be recognised in the middle of a sentence.
_MENTION = re.compile(rf"(?<![\w/.-])(?:[\w/.-]+\.md\b|#\d+|{NOUN} #?{ID}|{_PHASE}|[A-Z]+-?\d+\b)")
# The groups are the ids' prefix, the first number and the last number.
_RANGE = re.compile(r"#?([A-Za-z]*-?)(\d{1,6}) ?(?:[-–]|\.\.|to|through) ?#?\1?(\d{1,6})")


Finder = Callable[[str], str | None]
"""A finder returns the id of the task that has a given name, if there is such a task."""


class Reference(NamedTuple):
    text: str
    is_certain: bool = True
    """The text is certainly meant to name tasks. Otherwise it may be prose, and only ids count."""


def resolve(reference: Reference, find: Finder) -> list[str]:
    """Return the ids of the tasks referred to. A name that `find` lacks is kept as written."""
    whole = reference.text.strip()
    if task_id := find(whole):
        return [task_id]
    if _NOTHING.match(whole):
        return []
    ids: list[str] = []
    unknown_parts: list[str] = []
    in_description = False
    for part in _split_list(whole):
        if task_id := find(part):
            ids.append(task_id)
            continue
        names, rest = _leading_names(part)
        # After `01: Parser`, the words `, 2 passes` still belong to that title.
        is_prose = (in_description or not reference.is_certain) and rest[:1].isalpha()
        if names and not (is_prose and names[0].isdigit()):
            keep_unknown = reference.is_certain or not rest
            ids += [find(name) or name for name in names if keep_unknown or find(name)]
        elif mentioned := _mentioned_ids(part, find):
            ids += mentioned
        elif reference.is_certain and not in_description:
            unknown_parts.append(part)
        if ids and rest:
            in_description = True
    if not ids and reference.is_certain:
        return _mentioned_ids(whole, find) or [whole.strip(DECORATION)]
    return ids + unknown_parts


def _split_list(text: str) -> list[str]:
    """Split `text` at commas and the like, without its markup and its remarks in parentheses."""
    text = _LINK.sub(_name_in_link, text)
    text = re.sub(r"[`*]|~~", "", _PARENTHESES.sub("", text))
    parts = (part.strip(DECORATION) for part in _SEPARATOR.split(text))
    return [part for part in parts if part]


def _name_in_link(link: re.Match[str]) -> str:
    """Return the target of a link to a local Markdown file, or the text of any other link."""
    target = (link[3] or "").partition("#")[0]
    if target.endswith(".md") and "://" not in target:
        return target
    return link[1] or link[2] or ""


def _mentioned_ids(text: str, find: Finder) -> list[str]:
    return list(filter(None, map(find, _MENTION.findall(text))))


def _leading_names(part: str) -> tuple[list[str], str]:
    """Return the names that `part` opens with, and the rest. A range is written out."""
    if id_range := _RANGE.fullmatch(part):
        prefix, first, last = id_range.groups()
        if 0 < int(last) - int(first) <= 100:
            numbers = range(int(first), int(last) + 1)
            return [f"{prefix}{number:0{len(first)}}" for number in numbers], ""
    names: list[str] = []
    position = 0
    while match := _NAME.match(part, position):
        # In `03 OAuth2 login`, only the first word is an id.
        if names and match[1][0].isalpha() != names[0][0].isalpha():
            break
        names.append(match[1])
        position = match.end()
    return names, part[position:]
