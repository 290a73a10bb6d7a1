"""This module interprets the names of GSD's plans and summaries, and pairs the two."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# Examples are 01-02-PLAN.md, 01-02-search-SUMMARY.md, PLAN.md and 5-PLAN-01-setup.md.
_FILE = re.compile(r"(?:\d.*-)?(PLAN|SUMMARY|SUMMARY-DRAFT)(?:-\d[^.]*)?\.md")
# A plan that repairs another may lack the word PLAN, as 01-02-FIX.md and 01-02-FIX2.md do.
_FIX_PLAN = re.compile(r"\d[\d.]*[a-z]?-\d+[a-z]?-FIX\d*\.md")
_NUMBER = re.compile(r"(?<![^-])\d+(?:\.\d+)*[a-zA-Z]?(?![^-])")
Key = tuple[str, ...]
"""A key has the numbers of a phase, or those of a plan, in a form that sorts."""


class Name(NamedTuple):
    """This is what the path of a plan or a summary says."""

    kind: str
    id: str
    phase: Key
    key: Key
    words: str
    """The file's name has these words besides its kind, such as `search` or `FIX`."""


def kind_of(path: str) -> str:
    name = path.rpartition("/")[2]
    if match := _FILE.fullmatch(name):
        return match[1]
    return "PLAN" if _FIX_PLAN.fullmatch(name) else ""


def key_of(text: str) -> Key:
    """Return the same key for `04-01`, `4.1` and `04-01-PLAN.md`."""
    numbers = re.search(r"\d+[a-zA-Z]?(?:[.-]\d+[a-zA-Z]?)*", text)
    parts = re.findall(r"(\d+)([a-z]?)", numbers[0].lower()) if numbers else []
    return tuple(number.zfill(12) + letter for number, letter in parts)


def words_of(text: str) -> str:
    """Return `FIX` for `04-01-FIX` and `04-01-FIX-PLAN.md`."""
    parts = _NUMBER.sub("", text.removesuffix(".md"), count=2).split("-")
    return "-".join(part for part in parts if part not in ("", "PLAN", "SUMMARY"))


def name_of(path: Path) -> Name:
    folder = path.parent.parent if path.parent.name == "plans" else path.parent
    numbers = _NUMBER.findall(path.stem)[:2]
    phase = (
        numbers[0] if len(numbers) == 2 else next(iter(_NUMBER.findall(folder.name)), folder.name)
    )
    plan, words = numbers[-1] if numbers else "", words_of(path.name)
    task_id = "-".join(filter(None, (phase, plan, words)))
    return Name(kind_of(path.name), task_id, key_of(phase), key_of(phase) + key_of(plan), words)


def summary_path(plan_path: str) -> str:
    if _FIX_PLAN.fullmatch(plan_path.rpartition("/")[2]):
        return plan_path.removesuffix(".md") + "-SUMMARY.md"
    before, _, after = plan_path.rpartition("PLAN")
    return f"{before}SUMMARY{after}"


def summaries_by_plan(names: Mapping[str, Name]) -> dict[str, str]:
    """Return the path of each plan's summary, if it has one. `names` has the files by path.

    A summary belongs to the plan with the same name. Failing that, it belongs to the only plan
    with its numbers, unless one of the two is a fix.
    """
    plans = [path for path, name in names.items() if name.kind == "PLAN"]
    found = {plan: summary_path(plan) for plan in plans if summary_path(plan) in names}
    for summary, name in names.items():
        if name.kind == "SUMMARY" and summary not in found.values():
            alike = [p for p in plans if _likeness(p, names[p]) == _likeness(summary, name)]
            if len(alike) == 1:
                found.setdefault(alike[0], summary)
    return found


def _likeness(path: str, name: Name) -> tuple[str, Key, str]:
    folder, _, file_name = path.rpartition("/")
    needs_words = len(_NUMBER.findall(file_name)) < 2 or re.search(r"\bFIX\d*\b", name.words)
    return folder, name.key, name.words if needs_words else ""
