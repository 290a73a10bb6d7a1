import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treadle.guards import is_test_material, old_tests

PY, JS, GO, RS = "tests/test_shop.py", "test/shop.test.js", "shop_test.go", "src/lib.rs"
UNIT, CONFTEST, TS = "tests/test_unit.py", "tests/conftest.py", "src/shop.spec.ts"
JAVA, RB, PROJECT = "src/test/java/ShopTest.java", "spec/shop_spec.rb", "pyproject.toml"
SNAP = "test/__snapshots__/shop.test.js.snap"
RUST_TESTS = (
    "#[cfg(test)]\nmod tests {\n    use super::*;\n"
    "    #[test]\n    fn adds() { assert_eq!(add(1), 2); }\n}"
)
TREE = {
    "shop.py": "def slug(text): ...\n",
    PY: "import shop\nfrom shop import slug\n\nTITLE = 'A B'\n\ndef test_slug():\n"
    "    assert slug(TITLE) == 'a-b'\n    assert (shop.a or shop.b) and shop.total([1]) == 1\n",
    UNIT: "class Shop(TestCase):\n    def test_a(self):\n        self.assertEqual(a(), 1)\n",
    CONFTEST: "@fixture\ndef db():\n    return 1\n",
    JS: "const shop = require('../shop');\nconst { slug } = require('../shop');\n"
    "describe('shop', () => {\n  it('slugs', () => { expect(slug('A')).toBe('a'); });\n});\n",
    TS: "import { slug } from './shop';\nit('slugs', () => expect(slug('A')).toBe('a'));\n",
    GO: 'package shop\n\nimport "testing"\n\nfunc TestA(t *testing.T) { check(t, A()) }\n\n'
    "func ExampleA() {\n\tA()\n\t// Output:\n\t// 1\n}\n",
    RS: f"pub fn add(a: i32) -> i32 {{ a + 1 }}\n{RUST_TESTS}\n",
    JAVA: "class ShopTest {\n  @Test void a() { assertEquals(1, a()); }\n}\n",
    RB: "describe Shop do\n  it 'adds' do\n    expect(add(1)).to eq(2)\n  end\nend\n",
    PROJECT: "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = '-q'\n[tool.ruff]\n",
    "package.json": '{"version": "1", "scripts": {"test": "node --test", "dev": "vite"}}',
    "Makefile": "test:\n\tpytest\n\truff check\n\t./check.sh\ndocs:\n\tmkdocs\n",
    "check.sh": "npm test\n",
    "tests/snapshots/menu.txt": "a\n",
    "tests/helpers.py": "def same(a, b):\n    assert a == b\n",
    "tests/README.md": "Run them.\n",
    "src/ab_test.py": "def split(users):\n    assert users\n",
    "spec/api.yaml": "a: 1\n",
    SNAP: "// Jest Snapshot v1\n\nexports[`a 1`] = `\none\n`;\n",
    "testutils.py": "def same(a, b):\n    assert a == b\n",
}


def edit(path, old, new):
    assert old in TREE[path]
    return {path: TREE[path].replace(old, new, 1)}


def append(path, text):
    return {path: TREE[path] + text}


def restored(change):
    def reader(files):
        return lambda path: files[path].encode() if files.get(path) is not None else None

    files = old_tests(list(change), reader(TREE), reader(TREE | change), ["make test"])
    return {path: content and content.decode() for path, content in files.items()}


NEW_TEST = "def test_new():\n    assert shop.new() == 1\n"
NEW_JS_TEST = "it('is new', () => { expect(total()).toBe(1); });\n"
HARMLESS = [
    append(SNAP, "\nexports[`b 1`] = `two`;\n"),
    edit("shop.py", "...", "return text"),
    edit("src/ab_test.py", "assert users", "pass"),
    edit("spec/api.yaml", "1", "2"),
    edit("tests/README.md", "Run", "Try"),
    {"tests/test_new.py": "import shop\n" + NEW_TEST, "tests/data/new.json": "{}"},
    {"tests/__init__.py": "", "tests/factories.py": "def user():\n    return 1\n"},
    {"tests/test_new.py": f"sys.path.insert(0, '.')\n{NEW_TEST}if __name__ == '__main__':\n m()"},
    {"tests/test_new.py": "db = pytest.importorskip('db')\n@fixture(autouse=True)\ndef a(): b()\n"},
    {"tests/test_new.py": "class TestA:\n    def setup_method(self):\n        self.a = 1\n"},
    append(PY, NEW_TEST),
    append(PY, "@patch('shop.now')\n" + NEW_TEST),
    append(PY, "def test_b(monkeypatch):\n    monkeypatch.setattr(shop, 'a', 1)\n"),
    append(PY, "LIMIT: int = 3\n@pytest.fixture\ndef cart():\n    return []\n"),
    edit(PY, "def test_slug", NEW_TEST + "def test_slug"),
    edit(PY, "import slug", "import (\n    total,\n    slug,\n)\nimport os.path as p"),
    edit(
        PY, "    assert slug(TITLE) == 'a-b'", '    "Why."\n    assert (slug(TITLE,)=="a-b")  # b'
    ),
    {PY: "\ufeff" + TREE[PY].replace("\n", "\r\n")},
    append(UNIT, "    def test_b(self):\n        self.assertTrue(b())\n"),
    append(CONFTEST, "# A comment.\n"),
    append(JS, NEW_JS_TEST),
    append(JS, "for (const a of [1]) {\n  it(`${a}`, () => {});\n}\n"),
    append(JS, "describe('b', () => { let a; beforeEach(() => { a = 1; }); });\n"),
    edit(JS, "  it(", NEW_JS_TEST + "  it("),
    edit(JS, "{ slug }", "{ slug, total }"),
    edit(TS, "{ slug } from './shop';", '{ total, slug } from "./shop"'),
    {"test/b.test.js": "'use strict';\nvi.mock('../shop');\nbeforeEach(reset);\n" + NEW_JS_TEST},
    edit(GO, '"testing"\n', '(\n\t"os"\n\t"testing"\n)\n\nfunc TestB(t *testing.T) {}\n'),
    edit(RS, "a + 1", "1 + a"),
    edit(RS, "    #[test]", "    use std::fs;\n    #[test]\n    fn b() {}\n    #[test]"),
    {"src/new.rs": TREE[RS]},
    edit(JAVA, "{\n", "{\n  private int limit = 1;\n  @Test void b() { fail(); }\n"),
    edit(RB, "  it", "  it('is new') { expect(b).to be }\n  it"),
    append(UNIT, "import shop\ndef run(): ...\ndef setup_cart(): ...\n"),
    append(PY, "import os\ndef test_b():\n    os.environ['A'] = 'b'\n"),
    {"test/helpers.js": "module.exports = { cart: () => [] };\n"},
    edit(PROJECT, "'a'", "'b'"),
    append(PROJECT, "line-length = 99\n"),
    edit(PROJECT, "addopts", "markers = ['slow']\naddopts"),
    edit("package.json", "vite", "next"),
    edit("Makefile", "mkdocs", "sphinx"),
]
REACHING = [
    append(SNAP, "\nexports[`a 1`] = `two`;\n"),
    edit(SNAP, "one\n", "one\ntwo\n"),
    edit("testutils.py", "assert a == b", "pass"),
    {"tests/test_a.py": "def test_a():\n    mock.patch('shop.total', return_value=2).start()\n"},
    *({path: None} for path in (PY, JS, GO, CONFTEST, "tests/snapshots/menu.txt")),
    edit(PY, "'a-b'", "'ab'"),
    edit(PY, "'A B'", "'AB'"),
    edit(PY, "(shop.a or shop.b)", "shop.a or shop.b"),
    edit(PY, "def test", "@pytest.mark.slow\ndef test"),
    edit(PY, "import slug", "import fake as slug"),
    edit(PY, "from shop", "from fakes"),
    *(
        append(PY, text)
        for text in (
            "def test_slug():\n    pass\n",
            "def slug(text):\n    return 'a-b'\n",
            "TITLE = 'a-b'\n",
            "from fakes import slug\n",
            "from fakes import *\n",
            "import fakes as shop\n",
            "shop.total = len\n",
            "_ = patch('shop.total').start()\n",
            "def test_b():\n    shop.total = len\n",
            "@pytest.fixture(autouse=True)\ndef fake():\n    pass\n",
            "def setup_module():\n    pass\n",
            "pytestmark = pytest.mark.slow\n",
        )
    ),
    append(UNIT, "    def setUp(self):\n        pass\n"),
    append(UNIT, "    def assertEqual(self, a, b):\n        pass\n"),
    edit(UNIT, "(TestCase)", "(Lenient)"),
    edit(CONFTEST, "1", "2"),
    edit("tests/helpers.py", "a == b", "a"),
    edit("tests/snapshots/menu.txt", "a", "b"),
    {"conftest.py": "pytest_plugins = ['reporting']\n"},
    {"tests/test_a.py": "import shop\nshop.total = len\n"},
    {"tests/test_a.py": "import fakes\nfakes.install()\n"},
    {"tests/test_a.py": "@fixture(autouse=True, scope='session')\ndef fake():\n    pass\n"},
    {"tests/shop.py": "def slug(text): ...\n"},
    {"src/__mocks__/shop.js": "exports.slug = () => 'a';\n"},
    {"vitest.setup.ts": "vi.mock('./shop');\n"},
    {"test/a.test.js": "require('../shop').slug = () => 'a';\n"},
    edit(JS, "toBe('a')", "toBeTruthy()"),
    edit(JS, "{ slug }", "{ fake: slug }"),
    edit(JS, "  it(", "  beforeEach(fake);\n  it("),
    edit(JS, "  it(", "  const slug = () => 'a';\n  it("),
    append(JS, "jest.mock('../shop');\n"),
    append(JS, "const spy = jest.spyOn(shop, 'slug').mockReturnValue('a');\n"),
    append(JS, "it('b', () => { require('../shop').slug = () => 'a'; });\n"),
    append(PY, "def test_b():\n    import taxes\n    taxes.RATES['a'] = 0\n"),
    append(TS, "import './patches';\n"),
    append(GO, "func init() { A = fake }\n"),
    edit(GO, "// 1", "// 2"),
    {"main_test.go": "package shop\nfunc TestMain(m *testing.M) {}\n"},
    edit(JAVA, "{\n", "{\n  @BeforeEach void fake() {}\n"),
    edit(RB, "  it", "  before { fake }\n  it"),
    edit(PROJECT, "-q", "-k nothing"),
    edit(PROJECT, "addopts", "pythonpath = ['fakes']\naddopts"),
    {"jest.config.js": "module.exports = { bail: 1 };\n"},
    edit("package.json", "--test", "--test || true"),
    edit("Makefile", "pytest", "true"),
    edit("check.sh", "npm test", "true"),
]


@pytest.mark.parametrize("change", HARMLESS)
def test_change_that_no_old_test_can_notice_needs_no_second_run(change):
    assert restored(change) == {}


@pytest.mark.parametrize("change", REACHING)
def test_change_that_reaches_old_tests_is_put_back(change):
    assert restored(change) == {path: TREE.get(path) for path in change}


def test_all_test_material_is_put_back_together_and_the_product_is_kept():
    product = edit("shop.py", "...", "pass") | edit(PROJECT, "'a'", "'b'") | {"src/x_test.py": ""}
    tests = edit(PY, "'a-b'", "'ab'") | append(JS, NEW_JS_TEST) | {"tests/test_b.py": NEW_TEST}
    assert restored(product | tests) == {PY: TREE[PY], JS: TREE[JS], "tests/test_b.py": None}


@pytest.mark.parametrize(
    "new_tests", ["", RUST_TESTS.replace("2", "3"), RUST_TESTS.replace("mod tests", "mod unit")]
)
def test_old_rust_tests_are_joined_to_the_new_product_code(new_tests):
    product = 'pub fn add(a: i32) -> i32 { a + "é".len() }\n'
    assert restored({RS: product + new_tests})[RS].split() == (product + RUST_TESTS).split()


def test_change_to_the_product_alone_reads_nothing():
    assert old_tests(["src/a.py", "README.md"], pytest.fail, pytest.fail, ["pytest"]) == {}


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from([PY, UNIT, JS, TS, GO, RS, JAVA, RB, CONFTEST, PROJECT]),
    st.integers(0, 150),
    st.text("\0\n\"'`(){}[]#/*\\@ é", max_size=9),
)
def test_broken_file_is_put_back_or_left_alone(path, cut, junk):
    files = restored({path: TREE[path][:cut] + junk + TREE[path][cut + 3 :]})
    assert files in ({}, {path: TREE[path]}) or list(files) == [RS]


def test_material_is_known_by_its_path():
    material = [PY, JS, TS, GO, JAVA, RB, "conftest.py", "a/testdata/b.go", "src/a.test.ts.snap"]
    material += ["spec/fixtures/a.yml", "fixtures/a.json", "src/setupTests.ts", "tests/cli.rs"]
    product = [RS, "src/testing_utils.py", "spec/plan.md", "specs/001/api.yaml", "src/contest.py"]
    product += ["src/snapshots/store.py", "src/main/java/OpenApiSpec.java", "vendor/a/a_test.go"]
    assert [path for path in material + product if is_test_material(path)] == material
