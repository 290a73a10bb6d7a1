"""This module tells a list of paths or globs from a sentence, such as "users to log in"."""

import re

# This matches a quoted path, a separator, or a word, in which braces may hold commas.
_TOKEN = re.compile(r"""`[^`]+`|"[^"]+"|'[^']+'|[,;\n]|(?:\{[^{}\s]*\}|[^\s,;])+""")
_SEPARATORS = (",", ";", "\n", "and")
_QUOTES = "`\"'"
# This matches a bullet before a path, and a remark or a full stop after the last one.
_DECORATION = re.compile(r"^ *- | \([^()]*\)\.?$| [-–—#] .*|(?<=[\w`/])\.$", re.M)
_PATH_SIGN = re.compile(r"[/*]|\.\w")
_NO_PATH = re.compile(r"none|nothing|n/a|no|yes|true|false|all|any|[\d_.–—-]+", re.I)


def has_path_sign(text: str) -> bool:
    """Tell whether `text` has a slash, a star or a suffix, which an ordinary word lacks."""
    return bool(_PATH_SIGN.search(text))


def globs_in(value: str) -> list[str]:
    """Return the globs that `value` lists, or none if it is a sentence."""
    text = _DECORATION.sub("", value.strip())
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    phrases: list[list[str]] = [[]]
    for token in _TOKEN.findall(text):
        if token in _SEPARATORS:
            phrases.append([])
        else:
            phrases[-1].append(token)
    if any(map(_is_prose, phrases)):
        return []
    return [_plain(word) for phrase in phrases for word in phrase if not _NO_PATH.fullmatch(word)]


def _is_prose(words: list[str]) -> bool:
    """Tell whether an ordinary word stands next to another word, with no separator between."""
    return len(words) > 1 and not all(word[0] in _QUOTES or has_path_sign(word) for word in words)


def _plain(word: str) -> str:
    """Return the glob without its quotes, or without the escapes that Markdown editors add."""
    return word.strip(_QUOTES) if word[0] in _QUOTES else re.sub(r"\\([*_])", r"\1", word)
