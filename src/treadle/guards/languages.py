"""This table says how each language names its test files, makes assertions and skips tests.

The patterns are kept as text, so that only those of a language in the change are ever compiled.
Those for assertions, failures and skips search `Code.masked`.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from treadle.guards import blocks
from treadle.guards.code import Code


class Language(NamedTuple):
    collected_path: str
    """This matches the paths that a test runner picks up by name."""
    comment_or_string: str
    """This matches what `Code` masks."""
    find_blocks: Callable[[Code], Iterator[blocks.Block]]
    assertion: str
    """This matches the start of a statement that passes or fails according to its arguments."""
    failure: str
    """This matches a statement that counts as a check whatever its arguments, such as `fail()`."""
    skip: str
    """This matches a marker that skips the test or group that holds it, or excuses its failure."""
    file_skip: str = "(?!)"
    """This matches a marker that skips the whole file. The default matches nothing."""
    indented: bool = False
    """The extent of a block is read from indentation, not from braces."""


# No string starts at an escaped quote. Trying each one would take quadratic time in an unclosed
# string.
_DOUBLE_QUOTED = r'(?<!\\)"(?:\\[\s\S]|[^"\\\n])*+"'
_QUOTED = _DOUBLE_QUOTED + r"|(?<!\\)'(?:\\.|[^'\\\n])*+'"
_C_COMMENT = r"(?P<comment>//.*|/\*[\s\S]*?(?:\*/|\Z))"
# This matches a name such as assert_equal, except where it is being defined.
_ASSERT_CALL = r"(?<!def )(?<!function )(?<!fn )(?<!func )(?<!void )(?<!fun )\b_?assert\w*"

PYTHON = Language(
    collected_path=r"(?:^|/)(?:tests?(?:_[^/]*)?|[^/]*_tests?)\.py$",
    comment_or_string=r"(?P<comment>#.*)|(?P<q>\"{3}|'{3})(?:\\[\s\S]|[^\\])*?(?P=q)|" + _QUOTED,
    find_blocks=blocks.python,
    assertion=rf"\bassert\b|{_ASSERT_CALL}(?=\()",
    failure=r"\b(?:raises|warns|fail)\(|\braise AssertionError|(?:\bexit|SystemExit)\([1-9]",
    skip=r"\b(?:mark|pytest|unittest|self)\.(?:skip\w*|xfail|importorskip|expectedFailure)\b"
    r"|@(?:skip\w*|xfail|expectedFailure)\b|\bSkipTest\b|\b__test__ *= *False",
    file_skip=r"(?m)^(?:pytestmark\b.*?\b(?:skip\w*|xfail)|(?:\w+ = )?pytest\.importorskip"
    r"|__test__ *= *False|raise (?:unittest\.)?SkipTest)"
    r"|\bpytest\.skip(?=\(.*allow_module_level)",
    indented=True,
)
JAVASCRIPT = Language(
    collected_path=r"(?:^|/)(?:__tests__/|tests?(?:[-_][^/]*)?\.\w+$)|[-._](?:test|spec|cy)\.\w+$",
    comment_or_string=rf"{_C_COMMENT}|{_QUOTED}|(?<!\\)`(?:\\[\s\S]|[^`\\])*+`"
    # A slash after one of these characters starts a regular expression, not a division.
    r"|(?:(?<=[(,=:])|(?<=[(,=:] ))/(?:\\.|[^/\\\n])++/",
    find_blocks=blocks.javascript,
    assertion=rf"(?:\bexpect(?:\.soft)?|{_ASSERT_CALL}(?:\.\w+)*|\b(?:strictE|deep\w*E|e)qual"
    r"|\bt\.(?:is|not|ok|true|false|like|same|throws\w*))(?=\()",
    failure=r"\bfail\(|\.should\b|\.expect\(|\bthrow new\b|\bprocess\.exit(?:\(|Code = )[1-9]",
    skip=r"\b(?:it|test|describe|context|suite|this|t|ctx)(?:\.\w+)*?"
    r"\.(?:skip|skipIf|runIf|todo|only|fixme|fails|failing)\b"
    r"|(?<![\w.])[xf](?:it|test|describe|context)(?=[(.])"
    # Options may stand between the title and the body: it("adds", { skip: true }, () => {}).
    r'|(?<=")\s*,\s*\{[^{}]*\b(?:skip|todo|only)\s*:(?!\s*false)(?=[^{}]*\}\s*,\s*(?:async|\(|f|t))',
)
GO = Language(
    collected_path=r"(?:^|/)[^/_.][^/]*_test\.go$",
    # A build constraint looks like a comment, but must stay visible to `file_skip`.
    comment_or_string=r"(?P<comment>//(?!go:build| \+build).*|/\*[\s\S]*?(?:\*/|\Z))"
    rf"|{_QUOTED}|`[^`]*`",
    find_blocks=blocks.go,
    assertion=rf"(?:\b(?:assert|require)\.\w+|{_ASSERT_CALL}|\bExpect)(?=\()",
    failure=r"\b(?:t|tb|tt|f)\.(?:Error|Fatal|Fail)\w*\(|\bm\.Run\(",
    skip=r"\b(?:t|tb|tt|f|T\(\))\.Skip(?:f|Now)?\b",
    file_skip=r"(?m)^//(?:go:build| \+build) .*",
)
RUST = Language(
    collected_path=r"\.rs$",
    # The strings are raw strings, plain strings and characters. A lifetime such as 'a is none.
    comment_or_string=_C_COMMENT + r'|\bb?r(?P<h>#*)"[\s\S]*?"(?P=h)|"(?:\\[\s\S]|[^"\\])*+"'
    r"|'(?:\\.[^'\n]{0,8}|[^'\\\n])'",
    find_blocks=blocks.rust,
    assertion=rf"(?:{_ASSERT_CALL}|\bprop_assert\w*)!?(?=\s*\()",
    failure=r"\bpanic!",
    skip=r"#\[\s*(?:ignore|should_panic|cfg_attr\([^\]]*\bignore|cfg\((?!test\))[^\]]*)",
    file_skip=r"#!\[cfg\((?!test\))[^\]]*",
)
JVM = Language(
    collected_path=r"(?:^|/)(?:Test\w*|\w*(?:Tests?|TestCase|IT|Spec))\.\w+$",
    comment_or_string=rf'{_C_COMMENT}|"""[\s\S]*?"""|{_QUOTED}|`[^`\n]*`',
    find_blocks=blocks.jvm,
    assertion=rf"(?:{_ASSERT_CALL}|\bverify)(?=\s*[(<{{])",
    failure=r"\bfail\(|\bshould[A-Z]\w*\b(?!\(\))",
    skip=r"@(?:\w+\.)*(?:Disabled|Ignore|Enabled)\w*|\bassume[A-Z]\w*|\benabled\s*=\s*false(?=\s*\))",
)
RUBY = Language(
    collected_path=r"(?:^|/)test_(?!helper)[^/]*$|_(?:test|spec)\.rb$",
    comment_or_string=r"(?m)(?P<comment>#.*|^=begin[\s\S]*?^=end)|" + _QUOTED,
    find_blocks=blocks.ruby,
    assertion=rf"{_ASSERT_CALL}|\b(?:refute\w*|expect)\b",
    failure=r"\bflunk\b|\bis_expected\b|\.(?:should|must_|wont_)",
    skip=r"(?m)^[ \t]*(?:skip|pending|omit|[xf](?:it|describe|context|specify))\b(?! *=)"
    # RSpec also takes metadata after the title: it "adds", :skip do
    r"|, *(?::(?:skip|focus|pending)\b|(?:skip|focus|pending):)(?=.* do$)",
    indented=True,
)
SHELL = Language(
    collected_path=r"(?:^|/)(?:tests?(?:[-_][^/]*)?|[^/]*[-_.]tests?)\.\w+$|\.bats$",
    comment_or_string=r"(?P<comment>(?<!\S)#.*)|" + _QUOTED,
    find_blocks=blocks.shell,
    assertion=r"(?<![^\s;(])(?:\[\[?|test|grep|diff|cmp|assert\w*|check\w*|expect\w*)(?= )",
    failure=r"(?m)\b(?:exit|return) [1-9]|\bset -\w*e|^[ \t]*(?:\.{1,2}/|python|pytest|node|make)",
    skip=r"(?m)^[ \t]*skip\b(?!=)",
)

_BY_SUFFIX = {
    suffix: language
    for suffixes, language in [
        ("py", PYTHON),
        ("js jsx mjs cjs ts tsx mts cts", JAVASCRIPT),
        ("go", GO),
        ("rs", RUST),
        ("java kt", JVM),
        ("rb", RUBY),
        ("sh bash bats", SHELL),
    ]
    for suffix in suffixes.split()
}
_TEST_FOLDER = r"(?:^|/)(?:tests?|spec)/"
_DATA_FOLDER = (
    r"(?:^|/)(?:node_modules|vendor|testdata|(?:__)?(?:fixtures|snapshots|mocks)(?:__)?)/"
)


def language_of(path: str) -> Language | None:
    """Return the language of the file, or None if its path shows that it holds no tests."""
    language = _BY_SUFFIX.get(path.rpartition(".")[2])
    if language is None or re.search(_DATA_FOLDER, path):
        return None
    if re.search(language.collected_path, path) or re.search(_TEST_FOLDER, path):
        return language
    return None
