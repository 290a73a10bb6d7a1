"""This module works out what the headings and labels above a list say about its items.

They can give the items a priority, hold them, or show that they are not work at all.
"""

import re
from dataclasses import dataclass, replace

from treadle.sources.tasks.fields import field_name
from treadle.sources.tasks.statuses import DEFAULT_RANK, heading_state, parse_rank, state_of_word
from treadle.sources.text.markdown import Line, strip_markup
from treadle.sources.text.outline import Part

_LEGEND_HEADING = re.compile(
    r"(?:legend|(?:status|task) (?:legend|key|format|template|markers)"
    r"|(?:key|format|template|examples?)(?= ?:))\W*$",
    re.I,
)
_HOLDING_HEADING = re.compile(
    r"(?:optional|future|nice[ -]to[ -]haves?|someday|later|deferred|icebox|on hold|blocked"
    r"|out of scope|non[ -]goals|won'?t (?:do|fix)|cancell?ed|stretch|maybe)"
    r"(?: (?:enhancements?|work|tasks?|items?|ideas?|features?|improvements?|goals?|plans?))?"
    r"(?:\W*$| ?[(:/–—]| - )",
    re.I,
)
_PRIORITY_HEADING = re.compile(
    r"\b(?:(\w+)[ -]priority|priority\W{1,3}(\w+)|(P\d))\b|^(\w+)\W*(?:\(.*)?$", re.I
)
_GENERIC_HEADING = re.compile(r"(?:tasks?|to ?dos?|checklist|plan|now|next)$", re.I)
# A subject may come first, as in "Tablet smoke test". After a verb, the words describe work.
_SUBJECT = r"(?!(?:add|write|create|build|fix|implement|define|automate|set)\b)(?:[\w.-]+ ){0,2}"
_HEADING_END = r"(?: (?:checklist|list|steps|plan|guide|(?:by|per|for) .*))?(?:\W*$| ?[(:/–—&]| - )"
_CRITERIA_HEADING = re.compile(
    rf"{_SUBJECT}(?:(?:success|acceptance|exit|completion|done) criteria|success metrics"
    rf"|definition of done|automated verification|(?<=\d )success){_HEADING_END}"
    r"|(?:plan )?self[ -]review\b",
    re.I,
)
# A subject counts only in the name of a checklist, unlike in "Failing smoke tests".
_MANUAL_HEADING = re.compile(
    rf"(?:(?:final|manual|quick) |phase \d+ |{_SUBJECT}(?=.*(?:checklist|steps|guide)\W*$))?"
    r"(?:(?P<smoke>smoke[ -]test(?:s|ing)?)|manual (?:verification|test(?:s|ing)?|checks?|qa))"
    rf"(?!.*\b(?:bugs?|fix|fail|issues?|found)){_HEADING_END}"
    r"|post[ -]completion\b|post[ -]merge (?:steps|checks|checklist)",
    re.I,
)
_CHECKS_HEADING = re.compile(
    rf"{_SUBJECT}(?:verification|verify|validation|(?:test|testing|review|final) checklist)"
    rf"{_HEADING_END}|(?:tests?|testing(?: strategy)?|checks|steps|done)\W*$",
    re.I,
)
# A line such as "High priority:" counts as a heading that is below all real ones.
LABEL_LEVEL = 7


@dataclass(frozen=True)
class Context:
    level: int = 0
    topic: str = ""
    """This is the nearest heading that names a subject, and not just a status or a priority."""
    rank: float = DEFAULT_RANK
    hold: str = ""
    """This is the reason not to work the items, if there is one."""
    not_work: str = ""
    """This is the heading or label, if any, that shows the items to be criteria or a legend."""
    manual: bool = False
    """The items are checks that a person makes, so Treadle never ticks them."""
    checks: bool = False
    """The items may be work, but they may also be the steps or checks of a task above."""
    tests_level: int = 0
    """This is the level of an "Acceptance tests" heading above, or 0. Such tests are work of their
    own, unless the heading is so deep that it is a part of a task."""

    def under_heading(self, title: str, level: int) -> "Context":
        """Return the context that a heading opens within this one."""
        words = re.sub(r"^[\W\d_]+", "", strip_markup(title))
        context = replace(self, level=level)
        rank = _heading_rank(words)
        if rank is not None:
            context = replace(context, rank=rank)
        elif 1 < level < LABEL_LEVEL and not (
            state_of_word(words) or _GENERIC_HEADING.match(words)
        ):
            context = replace(context, topic=strip_markup(title))
        has_holding_remark = re.search(r"\((?:optional|future|deferred)\)", words, re.I)
        is_finished = level < LABEL_LEVEL and heading_state(words) == "done"
        if level > 1 and (_HOLDING_HEADING.match(words) or has_holding_remark or is_finished):
            context = replace(context, hold=f'listed under "{words}"')
        if words.lower().startswith("acceptance test"):
            return replace(context, tests_level=self.tests_level or level)
        # The document's title, as in "# Smoke tests", says what the work is about.
        check = _MANUAL_HEADING.match(words) if level > 1 else None
        if check or heads_non_tasks(words):
            is_manual = self.manual or bool(
                check and (not check["smoke"] or "manual" in words.lower())
            )
            return replace(context, not_work=self.not_work or words.rstrip(":"), manual=is_manual)
        return replace(context, checks=True) if _CHECKS_HEADING.match(words) else context


class ContextTracker:
    """This is shown the lines of a document in turn, and knows the context of the latest."""

    def __init__(self) -> None:
        self.context = Context()
        self._headings = [self.context]
        self._follows_blank = True

    def advance(self, line: Line, *, in_list: bool = False, follows_tasks: bool = False) -> None:
        if line.kind == "heading":
            self._open(line, follows_tasks)
        elif line.kind == "text" and not in_list:
            # A label applies to the list below it, up to the next paragraph.
            if line.text.endswith((":", "**")):
                self.context = self._headings[-1].under_heading(line.text, LABEL_LEVEL)
            elif self._follows_blank:
                self.context = self._headings[-1]
        self._follows_blank = line.kind == "blank"

    def _open(self, heading: Line, follows_tasks: bool) -> None:
        while self._headings[-1].level >= heading.level:
            self._headings.pop()
        outer = self._headings[-1]
        if outer.level <= 1:
            outer = Context(rank=outer.rank)
        self.context = outer.under_heading(heading.text, heading.level)
        # "# Future plans" at the top is the document's title. After other tasks, it holds its own.
        if heading.level == 1 and follows_tasks and _HOLDING_HEADING.match(heading.text):
            self.context = replace(self.context, hold=f'listed under "{heading.text}"')
        self._headings.append(self.context)


def context_of(part: Part) -> Context:
    """Return what a heading and those above it say about the part."""
    tracker = ContextTracker()
    for each in (*reversed(list(part.ancestors())), part):
        tracker.advance(each.heading)
    return tracker.context


def heads_non_tasks(label: str) -> bool:
    """Tell whether the boxes under this label are a legend or criteria."""
    is_criteria = field_name(label) == "acceptance" or _CRITERIA_HEADING.match(label)
    return bool(is_criteria or _LEGEND_HEADING.match(label))


def _heading_rank(words: str) -> float | None:
    """Return the rank that a heading such as "High priority" states."""
    match = _PRIORITY_HEADING.search(words)
    return parse_rank(next(filter(None, match.groups()))) if match else None
