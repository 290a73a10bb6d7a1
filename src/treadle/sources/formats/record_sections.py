"""This module finds the prose around the tasks in JSON and YAML, such as a file's description."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from treadle.core.model import Section
from treadle.sources.formats.records import Record, as_markdown, is_bookkeeping, key_words, role_of
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.sections import add_section, kept_text
from treadle.sources.text.document import Document
from treadle.sources.text.tree import Node

Path = tuple[Node, ...]
"""A path has the values from the file's root down to a list of tasks."""

_PROSE_ROLES = ("", "title", "body", "acceptance", "allow")
# These keys are for tools. The name of a branch would even invite the agent to switch to it.
_FOR_TOOLS = re.compile(r"\$.*|.*\b(?:branch|version|schema|url|prefs)\b.*")


def add_sections(result: ParseResult, document: Document, paths: Sequence[Path]) -> list[str]:
    """Add a section for each mapping on the paths, and return the key of each path's innermost."""
    holds_tasks = {id(node) for path in paths for node in path}
    root = paths[0][0] if len(paths[0]) > 1 else None
    text = "\n".join([*_opening_comment(document), "", *_members(root, holds_tasks)])
    file_key = add_section(result, document.name, Section(text=kept_text(text)))
    key_by_node: dict[int, str] = {}
    keys = []
    for path in paths:
        key = file_key
        for group in path[1:-1]:
            if group.members and id(group) not in key_by_node:
                title = Record(group).first("title")
                text = kept_text("\n".join(_members(group, holds_tasks, title)))
                section = Section(title.text, text, key)
                key_by_node[id(group)] = add_section(result, document.name, section)
            key = key_by_node.get(id(group), key)
        keys.append(key)
    return keys


def _opening_comment(document: Document) -> Iterator[str]:
    lines = (match[0].strip() for match in re.finditer(r".+", document.text))
    for line in takewhile(lambda line: line in ("", "---") or line.startswith(("#", "//")), lines):
        yield line.lstrip("#/").strip()


def _members(
    mapping: Node | None, holds_tasks: Collection[int], title: Node | None = None
) -> Iterator[str]:
    """Yield `key: value` for each member that describes the work, except for the `title`."""
    for key, node in mapping.members.items() if mapping else ():
        if id(node) in holds_tasks or node is title or any(item.members for item in node.items):
            continue
        if role_of(key).name not in _PROSE_ROLES or is_bookkeeping(key):
            continue
        if not _FOR_TOOLS.fullmatch(key_words(key)) and (text := as_markdown(node)):
            yield f"{key}:\n{text}" if "\n" in text else f"{key}: {text}"
