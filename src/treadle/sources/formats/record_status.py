"""A record's status: a word (`status: todo`), a flag (`passes: false`), both or neither."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import date

from treadle.core.model import Task
from treadle.ports import Mark
from treadle.sources.formats.records import Record
from treadle.sources.tasks.entries import FLAG_SEPARATOR, EditableValue, Entry
from treadle.sources.tasks.fields import Fields
from treadle.sources.tasks.slots import Slot, most_used_words, without_labels, words_for_marks
from treadle.sources.tasks.statuses import State, match_status_word, state_of_status
from treadle.sources.text.document import Document, Edit
from treadle.sources.text.tree import Node, insertion_point, removal_edit

_PAIRS = (
    *(("false", "true"), ("no", "yes"), ("n", "y"), ("0", "1"), ("falsch", "wahr")),
    *(("faux", "vrai"), ("[ ]", "[x]"), ("⬜", "✅"), ("☐", "☑"), ("", "x"), ("", "✓"), ("", "✔")),
)
_TRUTH = {word: bool(n) for pair in _PAIRS for n, word in enumerate(pair)}
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}")
_FULL = re.compile(r"100(?:[.,]0+)?\s?%?")
_MARKS: tuple[Mark, ...] = ("open", "started", "done")

Room = Callable[[str, Record], tuple[int, tuple[str, str]]]
"""Where a record's new key goes, and what goes around its value."""


def _truth(text: str) -> bool | None:
    return True if _DATE.match(text) else _TRUTH.get(text.lower().rstrip("\ufe0f"))


def _members(record: Record) -> tuple[tuple[str, Node] | None, tuple[str, Node] | None]:
    """The members that hold its word and its flag."""
    word = flag = None
    for name in ("status", "flag", "finished at"):
        for key, node in record.roles.get(name, ()):
            if isinstance(node.value, dict) and name == "status":
                word = word or (key, node.members.get("name") or node)
            elif not isinstance(node.value, str):
                continue
            elif name == "status":
                if node.text and not node.text.isdigit() and _truth(node.text) is not None:
                    flag = flag or (key, node)
                else:
                    word = word or (key, node)
            elif name == "flag" and _truth(node.text) is None:
                word = word or ((key, node) if match_status_word(node.text) else None)
            elif not word or (name == "flag" and node.text and not _DATE.match(node.text)):
                flag = flag or (key, node)  # Beside a word, a date is only a record of when.
    return word, flag


def has_status(record: Record) -> bool:
    word, flag = _members(record)
    return bool(flag or (word and match_status_word(word[1].text)))


class RecordStatuses:
    """Reads the statuses of a file's records, and knows how that file spells each."""

    def __init__(
        self,
        document: Document,
        records: Sequence[Record],
        *,
        quoted: bool = False,
        own: Mapping[Mark, str] | None = None,
        flag: str = "",
        room: Room | None = None,
    ) -> None:
        """`own` are the format's words, and `flag` its key for done. JSON's text is `quoted`."""
        self._text, self._quote = document.text, '"' * quoted
        self._room = room or (lambda key, record: insertion_point(key, record.node, document.text))
        self._table = room is not None
        found = [_members(record) for record in records]
        said = [word for word, _ in found if word]
        flags = [each for _, each in found if each]
        self._usual = {**(own or {}), **most_used_words(node.text for _, node in said)}
        self._word_key = said[0][0] if said else "status"
        self._flag_key = flags[0][0] if flags else flag
        self._prefers_flag = len(flags) > len(said) or bool(flag and not said)
        self._flags: dict[bool | None, str] = {}
        for raw, _ in Counter(self._raw(node) for _, node in flags).most_common():
            self._flags.setdefault(_truth(raw.strip("\"'").replace("null", "")), raw)
        self._dated = bool(re.search(r"(?i)[ _](?:at|on)$|[a-z](?-i:At)$|date", self._flag_key))

    def make_entry(
        self,
        record: Record,
        task: Task,
        fields: Fields,
        has_explicit_id: bool,
        default: State,
        hold: str = "",
    ) -> Entry:
        word, flag = _members(record)
        value = word[1].text if word else ""
        full = bool(_FULL.fullmatch(record.first("progress").text))
        default = "done" if full else default
        state = state_of_status(value) if value else default
        if _truth(record.first("archived").text):
            hold = hold or "archived"
        spot = self._spot(record, word, self._word_key)
        second = self._spot(record, flag, self._flag_key or "done")
        spelt = words_for_marks(value if state_of_status(value) else "", self._usual)
        words: dict[Mark, str] = {
            mark: self._spelt(spot.text, value, spelt[mark]) for mark in _MARKS
        }
        text, warnings = spot.text, list[str]()
        if flag or (not word and self._prefers_flag):
            done = bool(_truth(flag[1].text)) if flag else default == "done"
            if state == "done" and not done and word:
                warnings.append(f"{task.location}: its status is done, but its flag is not set")
            state = "done" if done else "open" if state == "done" else state
            for mark in _MARKS:
                flipped = self._flag(mark == "done", second.text, done)
                words[mark] = (words[mark] if word else "") + (flipped and FLAG_SEPARATOR + flipped)
            text += second.text and FLAG_SEPARATOR + second.text
        if full and state in ("open", "started"):
            warnings.append(f"{task.location}: it is 100% complete, but its status is not done")
        entry = Slot(spot.text, spot.span, spot.frame, spot.erase, words, state).make_entry(
            task, fields, has_explicit_id=has_explicit_id, hold=hold, shown=text
        )
        entry.flag = second
        entry.warnings += tuple(warnings)
        entry.release_edits = tuple(self._release(record, fields.holding_labels))
        return entry

    def _raw(self, node: Node) -> str:
        return self._text[node.start : node.end]

    def _spot(self, record: Record, member: tuple[str, Node] | None, key: str) -> EditableValue:
        if not member or member[1].key_at < 0:
            at, frame = self._room(member[0] if member else key, record)
            return EditableValue("", (at, at), frame)
        node = member[1]
        bare = not self._table and node.start == node.end
        erase = None if self._table else removal_edit(node, record.node, self._text)
        return EditableValue(self._raw(node), (node.start, node.end), (" " * bare, ""), erase)

    def _spelt(self, raw: str, value: str, word: str) -> str:
        """`word` in the quotes that `raw` has, or that the file needs."""
        if value and raw.strip("\"' ") == value and (raw[0] == '"' or not self._quote):
            return raw.replace(value, word)
        word = (
            word
            if re.fullmatch(r"[\w -]+", word)
            else re.sub(r"^\W+|[^\w -].*", "", word, flags=re.S)
        )
        return self._quote + word + self._quote

    def _flag(self, done: bool, raw: str, was: bool) -> str:
        if done == was:
            return raw
        if self._dated or _DATE.search(self._flags.get(True, "")):
            return (
                f"{self._quote}{date.today()}{self._quote}" if done else self._flags.get(False, "")
            )
        if done in self._flags and (self._flags[done] or self._table):
            return self._flags[done]
        model = raw or self._flags.get(not done, "")
        bare = model.strip("\"'")
        usual = ("", "x") if self._table else _PAIRS[0]
        pair = next((pair for pair in _PAIRS if bare and bare.lower() in pair), None)
        if not pair:
            return usual[done]
        word = pair[done]
        word = word.upper() if bare.isupper() else word.title() if bare.istitle() else word
        return model.replace(bare, word)

    def _release(self, record: Record, held: list[str]) -> list[Edit]:
        edits = []
        for _, node in record.roles.get("labels", ()) if held else ():
            for item in node.as_list:
                if (rest := without_labels(self._raw(item), held)) == self._raw(item):
                    continue
                edit = None
                if not (self._table or rest.strip("\"' ")):
                    edit = removal_edit(item, node, self._text) if node.items else None
                    if not edit and not (node.items and node.flow):
                        edit = removal_edit(node, record.node, self._text)
                edits.append(edit or Edit(item.start, item.end, rest))
        return edits
