"""This module finds, makes and compares the ids of tasks."""

import re

from treadle.core.model import digest

ID = r"(?:[A-Za-z]{1,12}[-_]?){0,2}\d{1,12}(?:\.\d{1,6}){0,9}[a-z]?"
NOUN = r"(?:task|issue|ticket|story|item|step|slice)s?"
_OWN = rf"(?![Pp]\d\b)(?:#|(?i:{NOUN})[ -]#?)?(?:(?:[A-Z]{{1,10}}[-_]?){{1,2}}|[a-z])?"
_OWN += r"\d{1,12}(?:\.\d{1,6}){0,9}[a-z]?"
_STANDARD = r"(?!(?:UTF|SHA|ISO|RFC|AES|GPT|COVID)-?\d)"
_LEADING_ID = re.compile(
    rf"{_STANDARD}(?:\*\*({_OWN})[.:]?\*\*|\[({_OWN})\](?!\()|\(({_OWN})\)"
    rf"|(?:\*\*)?(?:({_OWN})(?=[:.)](?:\s|\*)|\s+[-–—]\s)"
    r"|(#\d+|\d+(?:\.\d+)+[a-z]?|(?:T\d+|[A-Z]\d{3,}|[A-Z]{1,10}-\d+)[a-z]?)(?=\s)))"
    r"[:.)]?\s*(?:[-–—]\s+)?"
)
DECORATION = " \t*_`'\"“”[]<>.:"


def split_id(text: str) -> tuple[str, str]:
    """The id that `text` opens with, if any, and the rest."""
    match = _LEADING_ID.match(text)
    if not match or match.end() == len(text):
        return "", text
    own = next(group for group in match.groups() if group)
    return re.sub(rf"(?i)^(?:{NOUN} )?#?", "", own), text[match.end() :]


def slug(title: str, context: str = "") -> str:
    """A short id that depends only on the task's own words and its parent's."""
    words = re.findall(r"[^\W_]+", title.lower())
    short = "-".join(words)
    if len(short) <= 32 and words and not context and not re.search(r"[+#<>=*%$@]", title):
        return short
    short = short[:28].rsplit("-", 1)[0] if len(short) > 27 else short
    return f"{short or 'task'}-{digest(context + title)[:4]}"


def normalize_name(name: str) -> str:
    """The same for `#2`, `2`, `02` and `Task 2`, and for titles that differ only in marks."""
    name = name.strip(DECORATION).casefold().removesuffix(".md")
    name = re.sub(rf"^(?:{NOUN}[ _-]?)?#?(?=\d)", "", name)
    name = re.sub(r"(?<![\d.])0+(?=\d)|[`*]|(?<=[a-z])[-_](?=\d)", "", name)
    return " ".join(name.replace("-", " ").replace("_", " ").split())
