"""This module reads the answer of the distiller, the agent that draws a lesson from a failure.

The answer may be JSON or a Markdown note, with prose around it. None of it is trusted: names are
made safe, and sizes are limited.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from treadle.core.text import one_line, printable
from treadle.notebook.frontmatter import Frontmatter, as_strings, is_true
from treadle.notebook.notes import RELATED_LINE, linked_names, note_name

CATEGORIES = ("debugging", "pattern", "environment", "decision")
_MAX_ANSWER = 50_000
_MAX_BODY = 4000
_MAX_SLUG = 50
# This matches the word "trivial", alone or followed by punctuation and a reason.
_TRIVIAL = re.compile(r"\W*trivial\W*?(?:[.:\n—–].*)?", re.I | re.S)
_JSON_OBJECT_START = r'\{\s*"'
_FRONTMATTER_START = r"(?m)^(?:(?P<fence>`{3,}|~{3,})\w*\n)?(?P<note>---[ \t]*\n[\w-]+:)"


@dataclass(frozen=True)
class Lesson:
    title: str
    body: str
    name: str
    """This name is safe to use for a new note's file."""
    note_to_update: str
    """The distiller gave this name. It is looked up among the notes, and never used as a path."""
    tags: list[str]
    category: str
    confidence: str
    verified: bool
    related: list[str]


def slug(text: str) -> str:
    """Return the words of `text` joined by hyphens, and cut between words if that is too long."""
    words = "-".join(re.findall(r"[^\W_]+", text.lower()))
    if len(words) <= _MAX_SLUG:
        return words
    return words[: _MAX_SLUG + 1].rpartition("-")[0] or words[:_MAX_SLUG]


def parse(answer: str) -> Lesson | Literal["trivial"] | None:
    """Return the lesson, "trivial" if the distiller sees none, or None for an unusable answer."""
    answer = printable(answer[-_MAX_ANSWER:]).strip()
    # A note may quote JSON, but a JSON string holds no line of dashes. So a note is tried first.
    for fields in (_markdown_fields(answer), *reversed(list(_json_objects(answer)))):
        if is_true(fields.get("trivial")):
            return "trivial"
        if lesson := _lesson_from(fields):
            return lesson
    return "trivial" if _TRIVIAL.fullmatch(answer) else None


def _json_objects(answer: str) -> Iterator[Mapping[str, object]]:
    """Yield each outermost JSON object. The fields of an inner "note" are moved up into it."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for match in list(re.finditer(_JSON_OBJECT_START, answer))[:200]:
        if match.start() >= end:
            try:
                value, end = decoder.raw_decode(answer, match.start())
            except (ValueError, RecursionError):
                continue
            inner = value.get("note")
            yield value | inner if isinstance(inner, dict) else value


def _markdown_fields(answer: str) -> Mapping[str, object]:
    """Return the fields and the "body" of the first Markdown note in the answer, if it has one."""
    match = re.search(_FRONTMATTER_START, answer)
    if not match:
        return {}
    text, fence = answer[match.start("note") :], match["fence"]
    if fence and f"\n{fence}" in text:
        text = text.rpartition(f"\n{fence}")[0]
    lines = text.splitlines(keepends=True)
    frontmatter = Frontmatter(lines)
    fields = {key: frontmatter.get(key) for key in frontmatter.spans}
    fields["body"] = "".join(lines[frontmatter.body_start :])
    return fields


def _lesson_from(fields: Mapping[str, object]) -> Lesson | None:
    """Build a lesson from the fields, or return None if they lack a title or a body."""

    def text(*keys: str) -> str:
        for key in keys:
            value = fields.get(key)
            if value and isinstance(value, str):
                return printable(value).strip()
        return ""

    def choice(key: str, allowed: tuple[str, ...]) -> str:
        value = text(key).lower()
        return value if value in allowed else allowed[0]

    title, lines = one_line(text("title", "rule")), text("body", "lesson").splitlines()
    related = [note_name(one_line(name).strip("[]")) for name in as_strings(fields.get("related"))]
    related += linked_names("\n".join(filter(RELATED_LINE.match, lines)))
    body = "\n".join(line for line in lines if not RELATED_LINE.match(line)).strip()
    if not (slug(title) and body):
        return None
    tags = dict.fromkeys(slug(tag) for tag in as_strings(fields.get("tags")))
    return Lesson(
        title=title,
        body=body if len(body) <= _MAX_BODY else f"{body[:_MAX_BODY]}…",
        name=slug(note_name(text("slug"))) or slug(title),
        note_to_update=note_name(text("update", "slug").strip("[]")),
        tags=[tag for tag in tags if tag][:10],
        category=choice("category", CATEGORIES),
        confidence=choice("confidence", ("low", "medium", "high")),
        verified=is_true(fields.get("verified")),
        related=related[:10],
    )
