"""This table says how each language names its test files, makes assertions and skips tests.

The patterns for code search the outline of one statement. They are kept as text, so that only
those of a language in the change are ever compiled.
"""

from collections.abc import Callable
from typing import NamedTuple

from treadle.guards import definitions
from treadle.guards.syntax import Statement, parse

_NOTHING = "(?!)"


class Language(NamedTuple):
    collected_path: str
    """This matches the paths that a test runner picks up by name."""
    define: Callable[[Statement], definitions.Definition | None]
    assertion: str
    """This matches the start of a statement that passes or fails according to its arguments."""
    failure: str
    """This matches a statement that counts as a check whatever its arguments, such as `fail()`."""
    skip: str
    """This matches a marker that skips the test or group that holds it, or excuses its failure."""
    file_skip: str = _NOTHING
    """This matches a top-level statement that skips the whole file."""
    hook: str = _NOTHING
    """This matches what applies to the other tests of its file or group without being called."""
    global_hook: str = _NOTHING
    """This matches what applies to the tests of other files too."""


# This matches a name such as assert_equal, except where it is being defined.
_ASSERT_CALL = r"(?<!def )(?<!function )(?<!fn )(?<!func )(?<!void )(?<!fun )\b_?assert\w*"

PYTHON = Language(
    collected_path=r"(?:^|/)(?:tests?(?:_[^/]*)?|[^/]*_tests?)\.py$",
    define=definitions.python,
    assertion=rf"\bassert\b|{_ASSERT_CALL}(?=\()",
    failure=r"\b(?:raises|warns|fail)\(|\braise AssertionError|(?:\bexit|SystemExit)\([1-9]",
    skip=r"\b(?:mark|pytest|unittest|self)\.(?:skip\w*|xfail|importorskip|expectedFailure)\b"
    r"|@(?:skip\w*|xfail|expectedFailure)\b|\bSkipTest\b|\b__test__ *= *False",
    file_skip=r"^(?:pytestmark\b.*?\b(?:skip\w*|xfail)|(?:\w+ = )?pytest\.importorskip"
    r"|__test__ *= *False|raise (?:unittest\.)?SkipTest)"
    r"|\bpytest\.skip(?=\(.*allow_module_level)",
    hook=r"\bautouse\b|^(?:pytestmark|__test__)\b|\bdef (?:pytest_|load_tests|__\w+__|run\(self)"
    r"|\bdef (?i:(?:async)?(?:setup|teardown)_?(?:module|function|class|method|testdata)?)\(",
    global_hook=r"^pytest_plugins\b|^(?=.*\bautouse\b).*\bscope\b",
)
JAVASCRIPT = Language(
    collected_path=r"(?:^|/)(?:__tests__/|tests?(?:[-_][^/]*)?\.\w+$)|[-._](?:test|spec|cy)\.\w+$",
    define=definitions.javascript,
    assertion=rf"(?:\bexpect(?:\.soft)?|{_ASSERT_CALL}(?:\.\w+)*|\b(?:strictE|deep\w*E|e)qual"
    r"|\bt\.(?:is|not|ok|true|false|like|same|throws\w*))(?=\()",
    failure=r"\bfail\(|\.should\b|\.expect\(|\bthrow new\b|\bprocess\.exit(?:\(|Code = )[1-9]",
    skip=r"\b(?:it|test|describe|context|suite|this|t|ctx)(?:\.\w+)*?"
    r"\.(?:skip|skipIf|runIf|todo|only|fixme|fails|failing)\b"
    r"|(?<![\w.])[xf](?:it|test|describe|context)(?=[(.])"
    # Options may stand between the title and the body: it("adds", { skip: true }, () => {}).
    r'|(?<=")\s*,\s*\{[^{}]*\b(?:skip|todo|only)\s*:(?!\s*false)(?=[^{}]*\}\s*,\s*(?:async|\(|f|t))',
    hook=r"^(?:\w+\.)?(?:before|after)(?:Each|All)?\(|\b(?:jest|vi)\.(?:mock|doMock|useFake)",
    global_hook=r"^(?:it|test|describe|context|suite)\.only\b",
)
GO = Language(
    collected_path=r"(?:^|/)[^/_.][^/]*_test\.go$",
    define=definitions.go,
    assertion=rf"(?:\b(?:assert|require)\.\w+|{_ASSERT_CALL}|\bExpect)(?=\()",
    failure=r"\b(?:t|tb|tt|f)\.(?:Error|Fatal|Fail)\w*\(|\bm\.Run\(",
    skip=r"\b(?:t|tb|tt|f|T\(\))\.Skip(?:f|Now)?\b",
    file_skip=r"//(?:go:build| \+build) .*",
    hook=r"^func \(.*\) (?:Setup|TearDown|Before|After)",
    global_hook=r"^func (?:TestMain|init)\(|^var _ =",
)
RUST = Language(
    collected_path=r"\.rs$",
    define=definitions.rust,
    assertion=rf"(?:{_ASSERT_CALL}|\bprop_assert\w*)!?(?=\s*\()",
    failure=r"\bpanic!",
    skip=r"#\[\s*(?:ignore|should_panic|cfg_attr\([^\]]*\bignore|cfg\((?!test\))[^\]]*)",
    file_skip=r"#!\[cfg\((?!test\))[^\]]*",
)
JVM = Language(
    collected_path=r"(?:^|/)(?:Test\w*|\w*(?:Tests?|TestCase|IT|Spec))\.\w+$",
    define=definitions.jvm,
    assertion=rf"(?:{_ASSERT_CALL}|\bverify)(?=\s*[(<{{])",
    failure=r"\bfail\(|\bshould[A-Z]\w*\b(?!\(\))",
    skip=r"@(?:\w+\.)*(?:Disabled|Ignore|Enabled)\w*|\bassume[A-Z]\w*|\benabled\s*=\s*false(?=\s*\))",
    hook=r"@(?:\w+\.)*(?:Before|After|Rule|ClassRule|RegisterExtension|Override|Mock|Spy)"
    r"|\b(?:setUp|tearDown)\(",
)
RUBY = Language(
    collected_path=r"(?:^|/)test_(?!helper)[^/]*$|_(?:test|spec)\.rb$",
    define=definitions.ruby,
    assertion=rf"{_ASSERT_CALL}|\b(?:refute\w*|expect)\b",
    failure=r"\bflunk\b|\bis_expected\b|\.(?:should|must_|wont_)",
    skip=r"^(?:skip|pending|omit|[xf](?:it|describe|context|specify))\b(?! *=)"
    # RSpec also takes metadata after the title: it "adds", :skip do
    r"|, *(?::(?:skip|focus|pending)\b|(?:skip|focus|pending):)(?=.* do\b)",
    hook=r"^(?:def )?(?:before|after|around|setup|teardown|let|subject)\b",
    global_hook=r"^RSpec\.configure\b",
)
SHELL = Language(
    collected_path=r"(?:^|/)(?:tests?(?:[-_][^/]*)?|[^/]*[-_.]tests?)\.\w+$|\.bats$",
    define=definitions.shell,
    assertion=r"(?<![^\s;(])(?:\[\[?|test|grep|diff|cmp|assert\w*|check\w*|expect\w*)(?= )",
    failure=r"\b(?:exit|return) [1-9]|\bset -\w*e|^(?:\.{1,2}/|python|pytest|node|make)",
    skip=r"^skip\b(?!=)",
    hook=r"^(?:function )?(?i:(?:oneTime)?(?:setup|teardown))",
)

_BY_SUFFIX = {
    suffix: (language, grammar)
    for suffixes, language, grammar in [
        ("py", PYTHON, "python"),
        ("js jsx mjs cjs", JAVASCRIPT, "javascript"),
        ("ts mts cts", JAVASCRIPT, "typescript"),
        ("tsx", JAVASCRIPT, "tsx"),
        ("go", GO, "go"),
        ("rs", RUST, "rust"),
        ("java", JVM, "java"),
        ("kt", JVM, "kotlin"),
        ("rb", RUBY, "ruby"),
        ("sh bash bats", SHELL, "bash"),
    ]
    for suffix in suffixes.split()
}


def language_of(path: str) -> Language | None:
    entry = _BY_SUFFIX.get(path.rpartition(".")[2])
    return entry[0] if entry else None


def parse_file(path: str, text: str) -> Statement:
    """Parse a file with the grammar for its suffix, which must be that of a known language."""
    language, grammar = _BY_SUFFIX[path.rpartition(".")[2]]
    return parse(definitions.bats_as_shell(text) if language is SHELL else text, grammar)
