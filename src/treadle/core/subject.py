"""This module decides whether what an agent wrote after `commit:` can be a commit's subject."""

import re

from treadle.core.text import one_line

SUBJECT_LIMIT = 100
_QUOTED = re.compile(r"(\*\*|[`\"'])((?:(?!\1).)+)\1")
# Agents also use the line to name a commit, or to say that they made none.
_HASH = re.compile(r"\W*(?=[a-f]*\d)[0-9a-f]{7,64}\b", re.IGNORECASE)
_NO_COMMIT = re.compile(
    r"\W*(?:(?:none|nothing|n/?a|no|yes|not yet|pending|tbd|skipped|done)\s*(?:$|[(,;.*_`—–]|- )"
    r"|(?:none|nothing|not|no commits?)(?: was| is| yet| to)? (?:made|created|needed|commit)"
    r"|no commits?\b|(?:left )?uncommitted\b|left (?:to|for) treadle|treadle (?:will|makes|commits)"
    r"|the subject>|$)",
    re.IGNORECASE,
)
# Git, or Treadle when it reads the history, would act on such a subject or drop it as a comment.
_HAS_AN_EFFECT = re.compile(
    r"^(?:fixup|squash|amend)!|^(?:revert|reapply) \"|\breverts commit\b"
    r"|\b(?:treadle|loop)-\w+ ?:|^(?:signed-off|co-authored)-by:|^#(?!\d)",
    re.IGNORECASE,
)


def proposed_subject(text: str) -> str:
    """Return the first line of `text` as a subject, or an empty string if it cannot be one."""
    line = one_line(text.strip().partition("\n")[0], 1000)
    while quoted := _QUOTED.fullmatch(line):
        line = quoted[2].strip()
    if _HASH.match(line) or _NO_COMMIT.match(line) or _HAS_AN_EFFECT.search(line):
        return ""
    if len(line) > SUBJECT_LIMIT:
        # Half a word may be half a secret, which could no longer be recognised and masked.
        words = line[:SUBJECT_LIMIT].rpartition(" ")[0]
        return f"{words}…" if words else ""
    return line
