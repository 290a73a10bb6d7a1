"""This module reads a reply to the start-up question, in English or in Spanish.

The reply may be a sentence, such as "issues, commit after every completed task". Only the wordings
that are listed here count as a commit policy. Any other mention of commits is unclear, and is asked
about.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

_COMMITS = r"commit(?:s|ting|ear|ees|ea|ead)?"
_EACH_TASK = (
    r"(?:(?:after|for|per|on|with|at the end of)"
    r"(?: (?:completing|finishing))?(?: (?:each|every|a|the|this))?(?: (?:completed|finished))?"
    r" (?:task|issue|item|one)s?(?: is (?:done|completed?|finished))?"
    r"|after each|each(?: (?:completed|finished))?(?: (?:task|issue|item|one))?"
    r"(?: when (?:it is )?(?:done|finished))?|every task"
    r"|each time|every time|as you go"
    r"|(?:despu[eé]s de|tras|por|en|con|para|al (?:terminar|acabar|completar|finalizar))"
    r"(?: cada| la)? (?:tarea|issue|una|uno)(?: (?:completada|terminada|finalizada))?)"
)
_MAKE = r"(?:make|making|create|do|haz|hacer|haciendo|hagas|crea|crear|crees)"
_NO_PUSH = r"(?:,? (?:but|and) (?:do not|don['’]?t|never) push)"
_YES = (
    rf"(?:(?:yes|s[ií]),? )?(?:--|(?:with|con|always|{_MAKE}) )?(?:(?:a|one|un) )?{_COMMITS}"
    rf"(?: (?:them|it|the changes|the work))?(?: {_EACH_TASK})?{_NO_PUSH}?"
    rf"|{_EACH_TASK},? {_COMMITS}"
    r"|yes|y|s[ií]"
)
_NO = (
    r"(?:no, )?(?:(?:--)?(?:no|not|never|do not|don['’]?t|without|sin|nunca|nada de)"
    rf"(?: {_MAKE})?(?: (?:any|a|ning[uú]n))?[ -]{_COMMITS}"
    rf"(?: (?:anything|them|it|the changes|nada))?(?: at all)?(?: {_EACH_TASK})?"
    r"|(?:leave|keep) (?:it|them|everything|(?:the )?(?:changes|work)) uncommitted)|no|n"
)
_PLEASE = r"(?:please|por favor|thanks|gracias)"
_POLICY = (
    r"(?:(?:commit policy|policy|commits?|pol[ií]tica(?: de commits?)?) ?[:=] ?)?"
    rf"(?:{_PLEASE},? )?(?:(?P<no>{_NO})|{_YES})(?:,? {_PLEASE})?"
)
_CONJUNCTION = r"(?:and|but|then|y|pero)\s+"
_BREAK = rf"(?:\s*[,;]\s*|\.\s+|\s+[-–—/]\s+)(?:{_CONJUNCTION})?|\s+{_CONJUNCTION}"
_POLICY_AT_END = re.compile(rf"(?:^|(?P<pause>{_BREAK})|\s+){_POLICY}[.!]?$", re.I)
_POLICY_AT_START = re.compile(rf"^{_POLICY}(?:(?P<pause>{_BREAK})|\s+)", re.I)
_MENTIONS_COMMITS = re.compile(rf"(?<![\w/.-])(?:un)?(?:{_COMMITS}|committed)(?![\w/-]|\.\w)", re.I)
# In the rest of a reply, such a word may limit or reverse what looks like a policy.
_DOUBT = re.compile(
    r"\b(?:no|not|never|maybe|perhaps|if|unless|except|only|or|ask|sin|nunca|quiz[aá]s?|si|o"
    r"|salvo|excepto|s[oó]lo)\b|n['’]t\b|\?(?!\w)",
    re.I,
)

_BEFORE_SOURCE = re.compile(
    rf"(?:(?:task )?source:?|fuente:?|origen:?|{_PLEASE},?|use|take|do|run|work(?: through| on)?"
    r"|go through|all|the|my|our|this|local|open|tasks|backlog|issues|file|folder|directory"
    r"|repo(?:sitory)?|github|in|from|of|at|on|usa|usar|haz|trabaja|todas|todos|el|la|los|las|mis?"
    r"|tareas|archivo|fichero|carpeta|directorio|repositorio|de|del|en)\s+",
    re.I,
)
_AFTER_SOURCE = re.compile(rf"(?:\s+(?:file|folder|directory|issues|repo)|,? {_PLEASE}|\.)$", re.I)
_OWN_ISSUES = re.compile(
    r"(?:(?:gh|github)(?: issues| repo(?:sitory)?)?|issues|incidencias)"
    r"(?: abiert[oa]s| here| (?:on|in|from|of|del?|en) (?:github|(?:this |the |este )?repo\w*))*",
    re.I,
)


@dataclass(frozen=True)
class Reply:
    source: str = ""
    """This is the source's name, or else all that was said of the source."""
    is_name: bool = False
    commit: bool | None = None
    is_unclear: bool = False
    """The reply speaks of commits, but gives no policy that is beyond doubt."""


def read_reply(text: str, is_name: Callable[[str], bool]) -> Reply:
    """Split a reply into its two answers. `is_name` tells whether some words name a source."""
    text = text.strip()
    for pattern in (_POLICY_AT_END, _POLICY_AT_START):
        match = pattern.search(text)
        if not match:
            continue
        rest = text[: match.start()] + text[match.end() :]
        commit = not match["no"]
        if not rest:
            return Reply(commit=commit)
        if name := _name_in(rest, is_name):
            return Reply(name, True, commit)
        if match["pause"] and not (_DOUBT.search(rest) or _MENTIONS_COMMITS.search(rest)):
            return Reply(rest, False, commit)
    if name := _name_in(text, is_name):
        return Reply(name, True)
    mention = _MENTIONS_COMMITS.search(text)
    if not mention:
        return Reply(text)
    # What comes before the clause about commits may still give the source.
    before = text[: mention.start()]
    breaks = list(re.finditer(_BREAK, before))
    source = before[: breaks[-1].start()] if breaks else before
    if name := _name_in(source, is_name):
        return Reply(name, True, is_unclear=True)
    if not breaks:  # The mention may be part of a description, as in "the TODOs in old commits".
        source = text if len(before.split()) > 3 else ""
    return Reply(source, is_unclear=True)


def _name_in(words: str, is_name: Callable[[str], bool]) -> str:
    """Return the source that `words` name, if all the others are such as "the tasks in"."""
    words = words.strip()
    while words:
        for candidate in (words, _AFTER_SOURCE.sub("", words)):
            name = candidate.strip("\"'`<>“”")
            if name and is_name(name):
                return name
            if _OWN_ISSUES.fullmatch(name):
                return "github:"
        filler = _BEFORE_SOURCE.match(words)
        if not filler:
            break
        words = words[filler.end() :]
    return ""
