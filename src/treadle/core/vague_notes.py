"""This module recognises a note that floats an idea, and does not ask for anything definite."""

import re

from treadle.core.model import Task

_IDEA = r"(?:(?:random|future|misc|other|some) )?(?:ideas?|thoughts?|musings?|brainstorm(?:ing)?)"
_HEDGE = (
    r"maybe|perhaps|some ?day|think(?:ing)? about|what if|not sure (?:if|whether)"
    r"|(?:we|i) (?:could|might)|should (?:we|i)|(?:it )?(?:would|might|could) be (?:nice|cool|good)"
    r"|quiz[aá]s?|tal vez|a lo mejor|pensar en"
)
# A label such as "Notes:" may name a part of the product, so a hedge must follow it.
_NOTE = re.compile(
    rf"\W*(?:{_IDEA}(?:\W*$|[*_]*[:\])]| [-–—] )|(?:(?:notes?|notas?|todo)\W+)?(?:{_HEDGE})[ ,:])",
    re.IGNORECASE,
)
_NO_DATE = re.compile(r"\W*(?:look into|explore|consider) .*(?:at some point|some ?day)", re.I)
# A note that names code, such as a path or `flatMap`, is definite enough.
_NAMES_CODE = re.compile(r"`|\w[_.]\w|(?<!\w)/\w|\b[a-z]+[A-Z]|\(\)")


def is_vague_note(task: Task) -> bool:
    """Tell whether the task is such a note. One that says when it is done never is."""
    title = task.title[:200]
    if task.acceptance or task.verify or task.children or _NAMES_CODE.search(title):
        return False
    # The title of a loose file may be no more than the file's name.
    texts = (title, task.body[:200]) if task.vague else (title,)
    return any(_NOTE.match(text) or _NO_DATE.match(text) for text in texts)
