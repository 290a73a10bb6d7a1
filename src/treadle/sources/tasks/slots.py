"""The places where a task's status can stand, and the words that go there."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from treadle.core.model import Task
from treadle.ports import Mark
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.fields import Fields, stated_fields
from treadle.sources.tasks.statuses import (
    State,
    heading_state,
    match_status_word,
    replace_status_word,
    state_of_status,
    state_of_word,
    status_spelling,
    with_status,
)
from treadle.sources.text.document import Edit
from treadle.sources.text.markdown import BOX, Line, strip_markup, without_comment_sections

BOXES: Mapping[Mark, str] = {"open": " ", "started": "~", "done": "x"}
_OURS: Mapping[Mark, str] = {"open": "open", "started": "in-progress", "done": "done"}
_LEAD = re.compile(
    r"[✅✓✔]\ufe0f? *|x (?:(?:\d{4}-\d\d-\d\d ){1,2}|(?=[A-Z(]))|\**(?:DONE|RESOLVED)\b[*: -]*"
    r"|\**(?:Done|Resolved)(?::\**|\*\*:?) |[(\[](?i:done|resolved)[)\]] "
)
_TRAIL = re.compile(
    r"(?<=\S) (?:[(\[]([A-Za-z' _-]{3,20})[)\]]|[-–—] \**(?i:done|resolved)\**|@done(?:\(.*\))?"
    r"|[✅✓✔]\ufe0f?(?: ?\**(?i:done|completed?)\**)?)$"
)
_STRUCK = re.compile(r"~~(.+?)~~.*")
_USUAL_STYLE = ("", " (done)")


class Slot(NamedTuple):
    text: str
    span: tuple[int, int]
    frame: tuple[str, str] = ("", "")
    erase: Edit | None = None
    words: Mapping[Mark, str] | None = None
    state: State | None = None
    """What `text` means, if the usual words do not say."""

    def under_heading(self, heading: str) -> "Slot":
        """Without a status of its own, what is listed as done or dropped is that."""
        state = None if self.text.strip() else heading_state(heading)
        if state == "done":
            return self._replace(state=state, words={})
        return self._replace(state=state) if state == "held" else self

    def make_entry(
        self,
        task: Task,
        fields: Fields,
        *,
        has_explicit_id: bool,
        hold: str = "",
        shown: str | None = None,
    ) -> Entry:
        """`shown` is the whole status, if this slot holds only a part."""
        state = self.state or (state_of_status(self.text) if self.text else "open")
        hold = hold or fields.hold
        task = with_status(fields.apply_to(task), self.text, state or "held", hold)
        return Entry(
            task if shown is None else replace(task, status_text=shown),
            slot=self.span,
            frame=self.frame,
            erase=self.erase,
            words=self.words,
            hold=hold,
            has_explicit_id=has_explicit_id,
            blockers=fields.blockers,
            parents=fields.parents,
            children=fields.children,
            warnings=() if state else (unknown_status_warning(task.location, self.text),),
        )


def unknown_status_warning(location: str, text: str) -> str:
    word = text.strip("\"'")
    return (
        f'{location}: the status "{word}" is unknown, so the task is held; write "open" or "done"'
    )


def box_state(box: str) -> State:
    box = box.strip(" \t\xa0\ufe0f")
    if not box:
        return "open"
    return "done" if box in "xX✓✔✅" else "started" if box in "~/" else "held"


def box_slot(text: str, at: int) -> tuple[Slot, str] | None:
    """The box that opens `text`, which stands at `at`, and the rest."""
    if not (box := BOX.match(text)):
        return None
    rest = text[box.end() :].lstrip()
    erase = Edit(at, at + len(text) - len(rest), "")
    span = (at + box.start(1), at + box.end(1))
    return Slot(box[1], span, erase=erase, words=BOXES, state=box_state(box[1])), rest


def new_box(at: int) -> Slot:
    return Slot("", (at, at), ("[", "] "), words=BOXES)


def remark_slot(text: str, at: int, style: tuple[str, str] = _USUAL_STYLE) -> tuple[Slot, str]:
    """For text with no field or box: a remark such as `(done)` or a tick, and the text without.

    The slot is the whole text, as a remark may stand on either side. `style` is that for done.
    """
    bare, state = _unremarked(text)
    words: dict[Mark, str] = {
        "open": "",
        "started": f"{bare} (in progress)",
        "done": style[0] + bare + style[1],
    }
    span = (at, at + len(text))
    if bare == text:
        return Slot("", span, words=words), text
    return Slot(text, span, erase=Edit(*span, bare), words=words, state=state), bare


def _unremarked(text: str) -> tuple[str, State]:
    if struck := _STRUCK.fullmatch(text):
        return struck[1], "done"
    if (lead := _LEAD.match(text)) and text[lead.end() :]:
        return text[lead.end() :], "done"
    trail = _TRAIL.search(text)
    if trail and (state := state_of_word(trail[1]) if trail[1] else "done"):
        return text[: trail.start()], state
    return text, "open"


def done_style(texts: Iterable[str], *, todo_txt: bool = False) -> tuple[str, str]:
    """What stands before and after the first finished one of `texts`, with today's date."""
    today = f"x {date.today()} "
    for text in texts:
        bare, state = _unremarked(text)
        if state == "done":
            before, _, after = text.partition(bare)
            if before == "~~":
                return "~~", "~~"
            return today if before[:2] == "x " else before, re.sub(r"(?<=@done)\(.*", "", after)
    return (today, "") if todo_txt else _USUAL_STYLE


def without_labels(text: str, labels: Iterable[str]) -> str:
    """A list of labels, written on one line or as bullets, less these."""
    held = rf"([\"'`]?)(?<![\w-])(?:{'|'.join(map(re.escape, labels))})(?![\w-])\1"
    for pattern in (rf"\r?\n[ \t]*[-*] +{held}[ \t]*(?=\r?\n|\Z)", f", *{held}", f"{held}(?:, *)?"):
        text = re.sub(pattern, "", text)
    return text


def most_used_words(used: Iterable[str]) -> dict[Mark, str]:
    """The word that a source uses most for each status that it shows."""
    words: dict[Mark, str] = {}
    for text, _ in Counter(used).most_common():
        if (state := state_of_status(text)) and state != "held":
            words.setdefault(state, status_spelling(text))
    return words


def words_for_marks(old: str, usual: Mapping[Mark, str]) -> Mapping[Mark, str]:
    """The status `old` respelt for each mark: in the `usual` word, else ours in its style."""
    return _words_like(old, tuple(usual.items()))


@lru_cache(maxsize=256)
def _words_like(old: str, usual: tuple[tuple[Mark, str], ...]) -> Mapping[Mark, str]:
    model = old or next((word for _, word in usual), "")
    words = dict(_OURS)
    if model.isupper():
        words = {mark: word.upper() for mark, word in words.items()}
    elif re.match(r"\W*[A-Z]", model):
        words = {mark: word.replace("-", " ").title() for mark, word in words.items()}
    return {mark: replace_status_word(old, word) for mark, word in (words | dict(usual)).items()}


def find_status_line(text: str, lines: list[Line]) -> Slot | None:
    """The first `Status: x` among `lines`, or the line under a heading "Status"."""
    in_section = False
    announced: Line | None = None
    for line in without_comment_sections(lines):
        if line.kind not in ("text", "item", "heading") or line.box is not None:
            continue
        if announced and line.kind != "heading" and line.text and "<!--" not in line.text:
            at = line.text_at
            return Slot(line.text, (at, at + len(line.text)), erase=_erase(text, announced, line))
        announced = None
        fields = list(stated_fields(line.text))
        for each in fields:
            # Further down, "Status: 404" or "State: idle" describes the work.
            usual = not in_section and "status" in line.text[: each.value_at].lower()
            hint = re.match(r"(?:<!--.*?-->\s*)*", each.value)
            value, comment, _ = each.value[hint.end() if hint else 0 :].partition("<!--")
            start = line.text_at + each.value_at
            if each.name == "status" and usual and each.value and not value:
                return Slot("", (start, start), ("", " "))
            if each.name == "status" and comment and value and (usual or match_status_word(value)):
                start += hint.end() if hint else 0
                span = (start, start + len(value.rstrip()))
                return Slot(value.rstrip(), span, erase=Edit(start, start + len(value), ""))
            if each.name == "status" and value and (usual or match_status_word(value)):
                if not usual and line.kind == "item" and in_section:
                    continue
                start += hint.end() if hint else 0
                end = start + len(value)
                alone = (
                    not each.start and len(fields) == 1 and " | " not in line.text[each.value_at :]
                )
                part = Edit(line.text_at + each.start, end, "")
                erase = _erase(text, line, line) if alone and value == each.value else part
                return Slot(value, (start, end), erase=erase)
        if line.kind == "heading":
            in_section = True
            announced = line if strip_markup(line.text).lower().rstrip(":") == "status" else None
    return None


def _erase(text: str, first: Line, last: Line) -> Edit:
    """Remove these lines, with the blank line that set them apart."""
    start, end = first.start, last.start + len(last.raw)
    if start == 0:
        after = re.compile(r"(?:\r?\n){0,2}").match(text, end)
        return Edit(0, after.end() if after else end, "")
    apart = re.compile(r"\r?\n?\Z|\r?\n\r?\n").match(text, end)
    before = re.search(rf"(?:\r?\n){{1,{2 if apart else 1}}}\Z", text[max(0, start - 4) : start])
    return Edit(start - len(before[0] if before else ""), end, "")
