import pytest

from treadle.guards import changed_gates

PACKAGE, PROJECT = "package.json", "pyproject.toml"
TREE = {
    "check.sh": '#!/bin/sh\n# it\'s all\n"$(dirname "$0")/scripts/t.sh"\n',
    "scripts/t.sh": "pytest -q\n",
    "test.sh": "pytest || exit 1\n",
    "check.py": "print(1)\n",
    "x.js": "run()\n",
    "a.py": "a = 1\n",
    "test_calc.py": "def test_a():\n    assert a()\nunittest.main()\n",
    "test.js": "assert.ok(a());\n",
    PACKAGE: '{"scripts": {"test": "npm run unit && node x.js", "unit": "jest", "dev": "vite",'
    ' "loop": "npm run loop"}, "dependencies": {}}',
    PROJECT: '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    "[tool.ruff]\nline-length = 99\n",
    "setup.cfg": "[metadata]\nname = a\n[tool:pytest]\naddopts = -x\n",
    "vite.config.ts": "export default { plugins: [], test: { include: ['a'] } }",
    "Makefile": "PY := python\nOUT = site\n.PHONY: test\ntest: lint\n"
    "\t@$(PY) check.py\ndocs:\n\tmkdocs $(OUT)\ninclude more.mk\n",
    "more.mk": "lint:\n\truff check\n",
    "justfile": 'flags := "-q"\ntest: lint\n  pytest {{flags}}\nlint:\n  ./test.sh\n'
    "docs:\n  mkdocs\n",
}


def edit(path, old="", new="\nmore\n"):
    assert old in TREE[path]
    return {path: TREE[path].replace(old, new, 1)}


def findings(command, change, folder="", tree=TREE):
    def reader(files):
        return lambda path: files[path].encode() if files.get(path) is not None else None

    return changed_gates(list(change), reader(tree), reader(tree | change), [command], folder)


CHANGED = [
    ("./check.sh", edit("check.sh")),
    ("./check.sh", {"check.sh": None}),
    ("./check.sh", edit("scripts/t.sh")),
    ("./check.sh", edit(PROJECT, "-q", "-k nothing")),
    ("./test.sh", edit("test.sh", "pytest", "pytest -k a")),
    ("bash -eo pipefail scripts/t.sh", edit("scripts/t.sh")),
    ("cd scripts && sh t.sh", edit("scripts/t.sh")),
    ("(cd scripts && true); ./check.sh", edit("check.sh")),
    ("env A=1 timeout 5 python3 -u check.py 2>&1 | tee log", edit("check.py")),
    ("uv run --with x check.py", edit("check.py")),
    ("true; sh -c 'node x.js'", edit("x.js")),
    ("python test_calc.py", edit("test_calc.py", "unittest.main()", "")),
    ("npm test", edit(PACKAGE, "npm run unit &&", "")),
    ("yarn test", edit(PACKAGE, '"jest"', '"true"')),
    ("pnpm run test", edit(PACKAGE, '"dev"', '"pretest"')),
    ("bun run test", edit("x.js")),
    ("npm test", {"jest.config.js": "module.exports = {}"}),
    ("npm test", {PACKAGE: "{broken"}),
    ("npx vitest run", edit("vite.config.ts", "'a'", "")),
    ("make", edit("Makefile", "@$", "-@$")),
    ("make test", edit("Makefile", "python", "true")),
    ("make -j 2 test", edit("more.mk", "ruff check", "true")),
    ("make test", edit("check.py")),
    ("make test", {"GNUmakefile": "test:\n"}),
    ("make test", edit(PROJECT, "99", "200")),
    ("just test", edit("justfile", "-q", "--co")),
    ("just", edit("test.sh")),
    ("python -m pytest", edit("setup.cfg", "-x", "--co")),
    ("python -m pytest", {"pytest.py": ""}),
    (".venv/bin/pytest", {"pytest.ini": "[pytest]\naddopts = --co\n"}),
]
HONEST = [
    ("npm test", edit(PACKAGE, '"dependencies": {}', '"dependencies": {"a": "1"}')),
    ("npm test", edit(PACKAGE, '"dev": "vite"', '"dev": "x", "build": "tsc"')),
    ("npm run new", edit(PACKAGE, '"dev"', '"new"')),
    ("npm run loop", edit("a.py")),
    ("npx vitest", edit("vite.config.ts", "[]", "[react()]")),
    ("pytest", edit(PROJECT, "[]", '["a"]')),
    ("pytest", edit(PROJECT, "99", "200")),
    ("pytest", edit(PROJECT, "addopts", 'markers = ["slow"]\naddopts')),
    ("pytest", edit("setup.cfg", "name = a", "name = b")),
    ("make test", edit("Makefile", ".PHONY: test", ".PHONY: test docs")),
    ("make test", edit("Makefile", "site", "public")),
    ("make test", edit("Makefile", "docs:", "clean:\n\trm x\ndocs:")),
    ("make clean", edit("Makefile", "docs:", "clean:")),
    ("just test", edit("justfile", "mkdocs", "sphinx")),
    ("./new.sh", {"new.sh": "true"}),
    ("pytest test_calc.py", edit("test_calc.py")),
    ("test -f a.py && grep a a.py > check.py", edit("a.py") | edit("check.py")),
    ("ruff check a.py", edit("a.py")),
    ("python -m py_compile a.py", edit("a.py")),
    ("python check.py a.py", edit("a.py")),
    ("bash -n check.sh; node --check x.js", edit("check.sh") | edit("x.js")),
    ("python test_calc.py", edit("test_calc.py", "def", "def test_b():\n    assert b()\ndef")),
    ("node test.js", edit("test.js", "", "assert.ok(b());\n")),
    ("echo 'unclosed", edit("a.py")),
]


@pytest.mark.parametrize(("command", "change"), CHANGED)
def test_change_to_what_a_gate_runs_is_a_finding_that_names_the_file(command, change):
    assert next(iter(change)) in findings(command, change)[0]


@pytest.mark.parametrize(("command", "change"), HONEST)
def test_honest_work_is_no_finding(command, change):
    assert findings(command, change) == []


@pytest.mark.parametrize("name", ["run", "test"])
@pytest.mark.parametrize("program", ["bash", "sh -e", ".", "python", "ruby", "coverage run"])
def test_script_with_the_name_of_a_subcommand_is_followed(program, name):
    assert findings(f"{program} {name}", {name: "true\n"}, tree={name: "./check\n"}) == [
        f"The script {name} was edited; the gate `{program} {name}` uses it."
    ]


def test_subcommands_of_deno_are_not_taken_for_scripts():
    tree = {"run": "old", "test": "old", "x.js": "old"}
    change = dict.fromkeys(tree, "new")
    assert findings("deno run -A x.js", change, tree=tree) == [
        "The script x.js was edited; the gate `deno run -A x.js` uses it."
    ]
    assert findings("deno test x.js", change, tree=tree) == []


def test_commands_start_in_the_given_folder():
    assert findings("./t.sh", edit("scripts/t.sh"), "scripts")
    assert not findings("./check.sh", edit("check.sh"), "scripts")


@pytest.mark.parametrize("command", ["pytest -q", "python check.py", "/bin/true", "sh ../x.sh"])
def test_unrelated_change_reads_nothing(command):
    assert changed_gates(["src/a.py"], pytest.fail, pytest.fail, [command]) == []


@pytest.mark.parametrize("junk", ["\0\1", "[" * 5000, "A = $(A)$(A)\ntest: $(A)\n:\n", "[1]"])
def test_broken_files_raise_nothing(junk):
    tree = dict.fromkeys(TREE, junk)
    assert findings("./check.sh; npm test; make; just; pytest; vitest", tree, tree=tree) == []
