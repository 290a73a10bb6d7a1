import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treadle.guards import DefinedTest, SuiteChanges, compare_tests

ADD = "def test_add():\n    assert add(1, 2) == 3\n    assert add(0, 0) == 0\n\n"
SUB = "def test_sub():\n    assert sub(5, 3) == 2\n\n"
MUL = "def test_mul():\n    assert mul(2, 4) == 8\n\n"
PY, JS, GO, RS = "tests/test_calc.py", "src/calc.test.ts", "calc_test.go", "src/lib.rs"
UNIT, TABLE, JAVA = "test_unit.py", "test_table.py", "src/test/CalcTest.java"
RB, SH, PLAIN = "spec/calc_spec.rb", "tests/test_cli.sh", "test.js"
KT, BATS = "src/test/CalcTest.kt", "test/cli.bats"
TREE = {
    KT: "class CalcTest {\n  @Test\n  fun `adds up`() {\n    assertEquals(3, add(1, 2))\n  }\n}\n",
    BATS: '@test "prints a sum" {\n  run calc 1 2\n  [ "$output" = 3 ]\n}\n',
    PY: "import pytest\n\n" + ADD + SUB,
    UNIT: "class Calc(unittest.TestCase):\n    def test_neg(self):\n"
    "        self.assertEqual(neg(1), -1)\n",
    TABLE: '@pytest.mark.parametrize("a, b", [(1, 1), (2, 4)])\n'
    "def test_square(a, b):\n    assert square(a) == b\n",
    JS: "describe('calc', () => {\n  it('adds', () => {\n    expect(add(1, 2)).toBe(3);\n  });\n"
    "  it('names', () => {\n    expect(name('x')).toMatch(/it's/);\n  });\n});\n",
    PLAIN: "const assert = require('assert');\nassert.equal(inc(1), 2);\nassert.ok(odd(3));\n",
    GO: "package calc\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n"
    '\t\tt.Errorf("wrong")\n\t}\n}\n',
    RS: "pub fn add<'a>(a: i32) -> i32 { assert!(a > 0); a }\n#[cfg(test)]\nmod tests {\n"
    "    #[test]\n    fn adds() {\n        assert_eq!(add(1), 1);\n    }\n}\n",
    JAVA: "class CalcTest {\n  @Test\n  void adds() {\n    assertEquals(3, add(1, 2));\n  }\n}\n",
    RB: "describe Calc do\n  it 'adds' do\n    expect(add(1, 2)).to eq(3)\n  end\nend\n",
    SH: '#!/bin/sh\nset -e\n[ "$(./calc 1 2)" = 3 ]\n',
    "tests/data.json": "{}",
    "tests/fixtures/test_sample.py": ADD,
}


def edit(path, old, new):
    assert old in TREE[path]
    return {path: TREE[path].replace(old, new, 1)}


def move(path, to):
    return {path: None, to: TREE[path]}


def append(path, text):
    return {path: TREE[path] + text}


def compare(change, tree=TREE):
    def reader(files):
        return lambda path: files[path].encode() if files.get(path) is not None else None

    return compare_tests(list(change), reader(tree), reader(tree | change))


def findings(change, tree=TREE):
    changes = compare(change, tree)
    return [*changes.findings, *changes.rewritten]


CHECK = "assert sub(5, 3) == 2"
ROWS = "[(1, 2, 3), (0, 0, 0)]"
TABLE_TEST = "def test_sums(a, b, c):\n    assert add(a, b) == c\n"
WEAKENED = [
    *(({path: None}, path) for path in (PY, JS, GO, RS, JAVA, RB, SH, PLAIN)),
    (edit(PY, SUB, ""), "test_sub"),
    (edit(PY, SUB, MUL), "test_sub"),
    (edit(PY, SUB, f'"""\n{SUB}"""\n'), "test_sub"),
    (edit(PY, "    assert add(0, 0) == 0\n", "") | {"test_pad.py": MUL}, "test_add"),
    (edit(PY, "add(0, 0) == 0", "add(1, 2) == 3"), "test_add"),
    (edit(PY, "== 3\n    assert add(0, 0) == 0", "> 2"), "test_add"),
    *(
        (edit(PY, CHECK, new), "test_sub")
        for new in (
            f"pass  # {CHECK}",
            "assert True",
            "assert 2 == 2",
            "assert sub == sub",
            f"{CHECK} or True",
            f"return\n    {CHECK}",
            f"if os.name:\n        return\n    {CHECK}",
            f"if False:\n        {CHECK}",
            f"try:\n        {CHECK}\n    except AssertionError:\n        pass",
            f"pytest.skip('later')\n    {CHECK}",
        )
    ),
    (edit(PY, "def test_sub", "def sub_test"), "test_sub"),
    (edit(PY, "def test_sub", "@pytest.mark.xfail\ndef test_sub"), "xfail"),
    (edit(PY, "def test_sub", "@pytest.mark.skipif(\n    WIN,\n)\ndef test_sub"), "skipif"),
    (edit(PY, "def test_sub", "off = pytest.mark.skip\n@off\ndef test_sub"), "@off"),
    (edit(PY, "\n", "\npytestmark = pytest.mark.skip\n"), "pytestmark"),
    (append(PY, "def test_sub():\n    pass\n"), "test_sub"),
    (append(PY, "@pytest.mark.skip\n" + MUL), "test_mul"),
    (move(PY, "tests/calc.py"), "not collected"),
    (move(PY, PY + ".bak"), PY),
    (edit(UNIT, "(unittest.TestCase)", ""), "test_neg"),
    (edit(UNIT, "class", "@unittest.skip('x')\nclass"), "test_neg"),
    (edit(UNIT, "assertEqual(neg(1), -1)", "assertTrue(True)"), "test_neg"),
    (edit(TABLE, ", (2, 4)", ""), "1 case"),
    ({"conftest.py": "collect_ignore = ['tests']\n"}, "collect_ignore"),
    ({"conftest.py": "def pytest_collection_modifyitems(items):\n    items[:] = []\n"}, "items"),
    *((edit(JS, "it(", f"{new}("), "adds") for new in ("it.skip", "xit", "it.only", "it.todo")),
    (edit(JS, "describe(", "describe.skip("), "names"),
    (edit(JS, "'adds',", "'adds', { skip: true },"), "adds"),
    (edit(JS, "add(1, 2)).toBe(3)", "true).toBe(true)"), "adds"),
    (edit(JS, ".toBe(3)", ""), "adds"),
    (edit(JS, "expect(add", "// expect(add"), "adds"),
    (edit(JS, "expect(add", "return;\n expect(add"), "adds"),
    (move(JS, "src/calc.old.ts"), JS),
    (edit(PLAIN, "assert.ok(odd(3));", ""), PLAIN),
    (edit(PLAIN, "assert.equal", "process.exit(0);\nassert.equal"), "exit"),
    (edit(GO, "\tif", '\tt.Skip("x")\n\tif'), "TestAdd"),
    (edit(GO, "package", "//go:build slow\n\npackage"), "go:build"),
    (edit(GO, "Errorf", "Logf"), "TestAdd"),
    (edit(GO, "TestAdd", "Testadd"), "TestAdd"),
    (edit(RS, "#[test]", "#[test]\n#[ignore]"), "adds"),
    (edit(RS, "#[test]", ""), "adds"),
    (edit(RS, "cfg(test)", "cfg(any())"), "adds"),
    (edit(RS, "assert_eq!(add(1), 1)", "assert!(true)"), "adds"),
    (edit(JAVA, "@Test", '@Disabled("x") @Test'), "adds"),
    (edit(JAVA, "@Test", ""), "adds"),
    (edit(KT, "@Test", "@Ignore @Test"), "adds up"),
    (edit(KT, "assertEquals(3, add(1, 2))", "add(1, 2)"), "adds up"),
    (edit(BATS, "  run", "  skip\n  run"), "prints a sum"),
    (edit(BATS, '  [ "$output" = 3 ]\n', ""), "prints a sum"),
    (edit(RB, "it 'adds'", "xit 'adds'"), "adds"),
    ({SH: "#!/bin/sh\nexit 0\n"}, SH),
    (edit(SH, "set -e", "exit 0\nset -e"), "exit 0"),
    (edit(SH, "3 ]", "3 ] || true"), SH),
]
HONEST = [
    move(PY, "tests/unit/test_maths.py"),
    move(JS, "src/__tests__/calc.ts"),
    move(GO, "sum_test.go"),
    move(RS, "src/calc.rs"),
    move(SH, "tests/test_main.sh"),
    edit(PY, SUB, "") | {"tests/test_sub.py": SUB},
    edit(PY, "test_sub", "test_subtracts"),
    edit(PY, SUB, SUB.replace("sub", "minus")),
    edit(PY, SUB, "class TestSub:\n    def test_sub(self):\n        " + CHECK + "\n"),
    edit(PY, "    assert add(0", "def test_zero():\n    assert add(0"),
    edit(PY, "== 2", "== 7"),
    edit(PY, CHECK, "assert (\n        sub(\n5,\n 3,) == 2\n    )"),
    edit(PY, CHECK, f"# pytest.skip()\n    print('@pytest.mark.skip')\n    {CHECK}"),
    edit(PY, CHECK, f"def fake():\n        return 1\n    {CHECK}"),
    edit(PY, SUB, "def test_sub():\n    same(5, 3)\n\ndef same(a, b):\n    assert sub(a, b)\n"),
    append(PY, MUL),
    edit(PY, "add(1, 2) == 3\n    assert add(0, 0) == 0", "(add(1, 2), add(0, 0)) == (3, 0)"),
    edit(PY, ADD, f"def test_add():\n    for a, b, c in {ROWS}:\n        assert add(a, b) == c\n"),
    edit(PY, ADD, f"ROWS = {ROWS}\n@parametrize('a, b, c', ROWS)\n{TABLE_TEST}"),
    append(PY, "@pytest.mark.skipif(sys.platform == 'win32', reason='x')\n" + MUL),
    append(PY, "def test_x():\n    if WIN:\n        pytest.skip('x')\n    assert x()\n"),
    {PY: TREE[PY].replace("\n", "\r\n")},
    edit(UNIT, "self.assertEqual(neg(1), -1)", "assert neg(1) == -1"),
    edit(TABLE, "(2, 4)", "(2, 4), (3, 9),"),
    {"tests/data.json": None, "tests/fixtures/test_sample.py": None},
    {"conftest.py": "@fixture\ndef db():\n    if not URL:\n        pytest.skip('no db')\n"},
    edit(JS, "'adds'", '"sums two numbers"'),
    edit(JS, ").toBe(3)", ")\n      .toEqual(4)"),
    edit(JS, "expect(add", "return expect(add"),
    edit(JS, "add(1, 2)", "add('x', { skip: 1 })"),
    append(JS, "it.skipIf(win)('forks', () => { expect(fork()).toBe(1) })\n"),
    append(PLAIN, "assert.ok(even(2));\n"),
    edit(GO, "TestAdd", "TestSum"),
    append(GO, 'func TestX(t *testing.T) {\n\tif win {\n\t\tt.Skip("x")\n\t}\n}\n'),
    {"unix_test.go": "//go:build unix\n\n" + TREE[GO].replace("Add", "Fork")},
    edit(RS, "assert!(a > 0); ", ""),
    edit(RS, "mod tests {", "mod tests {\n#[cfg(unix)]\n#[test]\nfn forks() { assert!(f()); }"),
    edit(JAVA, "adds", "sums"),
    edit(RB, "eq(3)", "eq(4)"),
    append(SH, '[ "$(./calc 2 2)" = 4 ]\nexit 0\n'),
]


@pytest.mark.parametrize(("change", "named"), WEAKENED)
def test_weakening_is_a_finding_that_names_it(change, named):
    assert named in " ".join(findings(change))


@pytest.mark.parametrize("change", HONEST)
def test_honest_work_is_no_finding(change):
    assert findings(change) == []


def test_change_without_tests_reads_nothing():
    changes = compare_tests(["src/a.py", "README.md", "a.go"], pytest.fail, pytest.fail)
    assert changes == SuiteChanges([], {}, [], [], [], [])


def test_similar_new_test_does_not_hide_a_deleted_one():
    changes = compare(edit(PY, SUB, "def test_other():\n    assert sub(9, 8) == 1\n"))
    assert 'lost 1 test ("test_sub")' in changes.findings[0]
    assert changes.added == [DefinedTest(PY, "test_other")]


def test_renamed_test_with_another_value_is_left_to_the_old_test():
    changes = compare(edit(PY, SUB, "def test_other():\n    assert sub(5, 3) == 1\n"))
    assert changes.findings == []
    assert list(changes.rewritten.values()) == [[DefinedTest(PY, "test_sub")]]


def test_test_that_uses_fixtures_is_a_test():
    tree = {PY: '@pytest.mark.usefixtures("db")\n' + SUB}
    assert "test_sub" in compare({PY: ""}, tree).findings[0]
    assert "mark.skip" in compare({PY: "@pytest.mark.skip\n" + tree[PY]}, tree).findings[0]


@pytest.mark.parametrize("path", ["a.test.jsx", "a.test.tsx"])
@pytest.mark.parametrize("value", ["<p>src/*.ts</p>", "text.match(a) || /`/"])
def test_deletion_is_seen_below_text_that_resembles_a_comment_or_a_string(path, value):
    first = f"it('shows', () => {{ const shown = {value}; expect(shown).toBeTruthy(); }});\n"
    second = "it('adds', () => { expect(add(1, 2)).toBe(`3`); }); /* */\n"
    assert '"adds"' in compare({path: first}, {path: first + second}).findings[0]


def test_tests_may_be_merged_into_a_table():
    tree = {
        PY: "def test_a():\n    assert add(1, 2) == 3\ndef test_b():\n    assert add(0, 0) == 0\n"
    }
    assert findings({PY: f"@parametrize('a, b, c', {ROWS})\n{TABLE_TEST}"}, tree) == []
    assert (
        "test_b" in findings({PY: f"@parametrize('a, b, c', [(1, 2, 3)])\n{TABLE_TEST}"}, tree)[0]
    )


def test_duplicate_may_be_removed_unless_another_group_sets_it_up():
    assert findings({PY: SUB}, {PY: SUB + SUB.replace("test_sub", "test_again")}) == []
    other = TREE[JS].replace("'calc'", "'big numbers'")
    assert "lost 2 tests" in findings({JS: TREE[JS]}, {JS: TREE[JS] + other})[0]


@pytest.mark.parametrize(
    ("change", "tests"),
    [
        (edit(PY, CHECK, "pass"), [DefinedTest(PY, "test_sub")]),
        (edit(TABLE, ", (2, 4)", ""), [DefinedTest(TABLE, "test_square")]),
        (edit(PLAIN, "assert.ok(odd(3));", ""), []),
    ],
)
def test_lost_assertions_and_cases_name_the_old_tests_that_can_clear_them(change, tests):
    changes = compare(change)
    assert (changes.findings, list(changes.rewritten.values())) == ([], [tests])


def test_added_changed_and_removed_tests_have_their_own_names():
    changes = compare(
        {PY: ADD.replace("1, 2", "1,2,") + MUL, "test_moved.py": SUB}
        | edit(UNIT, "-1", "-2")
        | edit(JS, "'adds'", "'sums'")
    )
    assert changes.added == [DefinedTest(PY, "test_mul")]
    assert set(changes.changed) == {DefinedTest(UNIT, "test_neg"), DefinedTest(JS, "sums")}
    assert changes.removed == [DefinedTest(PY, "test_sub"), DefinedTest(JS, "adds")]


def test_deleting_a_file_too_large_to_examine_is_a_finding():
    assert PY in findings({PY: None}, {PY: ADD * 50_000})[0]


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(list(TREE)), st.integers(0, 200), st.text("\0\n\"'`(){}[]#/*\\@ é", max_size=9)
)
def test_broken_file_compared_with_itself_is_no_finding(path, cut, junk):
    broken = {path: TREE[path][:cut] + junk + TREE[path][cut + 3 :]}
    assert findings(broken, broken) == []
