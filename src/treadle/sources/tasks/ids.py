"""This module finds, makes and compares the ids of tasks.

Ids are stored in commits, so the id that a given text yields must never change.
"""

import re

from treadle.core.model import digest

# This matches an id in a reference, such as `7`, `2.1a` or `AUTH-12`.
ID = r"(?:[A-Za-z]{1,12}[-_]?){0,2}\d{1,12}(?:\.\d{1,6}){0,9}[a-z]?"
NOUN = r"(?:task|issue|ticket|story|item|step|slice)s?"
# An id in a title has a stricter form. `P1` is a priority there, not an id.
_TITLE_ID = rf"(?![Pp]\d\b)(?:#|(?i:{NOUN})[ -]#?)?(?:(?:[A-Z]{{1,10}}[-_]?){{1,2}}|[a-z])?"
_TITLE_ID += r"\d{1,12}(?:\.\d{1,6}){0,9}[a-z]?"
_NOT_A_STANDARD = r"(?!(?:UTF|SHA|ISO|RFC|AES|GPT|COVID)-?\d)"
# The id is in bold, in brackets or before punctuation, or has a form that can only be an id.
_LEADING_ID = re.compile(
    rf"{_NOT_A_STANDARD}(?:\*\*({_TITLE_ID})[.:]?\*\*|\[({_TITLE_ID})\](?!\()|\(({_TITLE_ID})\)"
    rf"|(?:\*\*)?(?:({_TITLE_ID})(?=[:.)](?:\s|\*)|\s+[-–—]\s)"
    r"|(#\d+|\d+(?:\.\d+)+[a-z]?|(?:T\d+|[A-Z]\d{3,}|[A-Z]{1,10}-\d+)[a-z]?)(?=\s)))"
    r"[:.)]?\s*(?:[-–—]\s+)?"
)
# These characters may stand around a name without being a part of it.
DECORATION = " \t*_`'\"“”[]<>.:"


def split_id(text: str) -> tuple[str, str]:
    """Return the id that `text` opens with, which may be empty, and the rest of `text`."""
    match = _LEADING_ID.match(text)
    if not match or match.end() == len(text):
        return "", text
    written_id = next(group for group in match.groups() if group)
    return re.sub(rf"(?i)^(?:{NOUN} )?#?", "", written_id), text[match.end() :]


def slug(title: str, parent_title: str = "") -> str:
    """Make a short id that depends only on the task's title and on that of its parent."""
    name = "-".join(re.findall(r"[^\W_]+", title.lower()))
    # Titles such as "Support C++" and "Support C#" differ only in their symbols.
    has_symbols = re.search(r"[+#<>=*%$@]", title)
    if name and len(name) <= 32 and not parent_title and not has_symbols:
        return name
    if len(name) > 27:
        name = name[:28].rsplit("-", 1)[0]
    return f"{name or 'task'}-{digest(parent_title + title)[:4]}"


def normalize_name(name: str) -> str:
    """Return a form that is equal for `#2`, `02` and `Task 2`, and that ignores case and markup."""
    name = name.strip(DECORATION).casefold().removesuffix(".md")
    name = re.sub(rf"^(?:{NOUN}[ _-]?)?#?(?=\d)", "", name)
    name = re.sub(r"(?<![\d.])0+(?=\d)|[`*]|(?<=[a-z])[-_](?=\d)", "", name)
    return " ".join(name.replace("-", " ").replace("_", " ").split())
