"""This module scores how relevant a note is to a task, by the words that they share."""

import re
import unicodedata

# Korean joins particles to its words, and Chinese and Japanese have no spaces. In these scripts,
# each pair of neighbouring characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_CAMEL_CASE_HUMP = re.compile(r"(?<=[a-z])[A-Z]")
_ENGLISH_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|(?<!s)s|e|y)$")
_COMMON_WORDS = """
about add adds after all also always an and any are as at be because been before both but by can
change changes code could do does done each every file files first fix for from get has have how
if in instead into is it its just keep make may md more must need needs never new no not note notes
of on once one only or other our out over set should so some such task tasks than that the their
them then there these they this those to two up update use used uses using was we were what when
where which while who why will with without work would you your
한다 하기 하는 하고 해야 에서 으로 니다 합니 있다 없다 추가 수정
"""
_STOP_WORDS = frozenset(_COMMON_WORDS.split())
_MIN_SCORE = 2.0


def terms(text: str) -> set[str]:
    """Return the stems of the words in `text`. A camelCase name also gives each of its parts."""
    text = unicodedata.normalize("NFC", text)
    split_names = _CAMEL_CASE_HUMP.sub(r" \g<0>", text)
    words: set[str] = set()
    for unspaced, word in _WORD.findall(f"{text} {split_names}".casefold()):
        if word:
            words.add(word)
        else:
            words.update(unspaced[index : index + 2] for index in range(len(unspaced) - 1))
    return {
        _ENGLISH_SUFFIX.sub("", word)
        for word in words - _STOP_WORDS
        if len(word) > 1 and not word.isdigit()
    }


def score(task_terms: set[str], tags: list[str], heading: str, body: str) -> float:
    """Score a note. It gets 0 unless it shares a tag, a word of its heading or four of its body."""
    total = (
        3 * len(task_terms & terms(" ".join(tags)))
        + 2 * len(task_terms & terms(heading))
        + 0.5 * min(len(task_terms & terms(body)), 8)
    )
    return total if total >= _MIN_SCORE else 0
