"""The same checks hold with the real Rust, Go and jest, whose tests may not even compile."""

import os
from pathlib import Path

import pytest

from tests.evidence.shop import write
from tests.support.programs import TOOLS, need

RUST = """pub fn price() -> u32 { 5 }

#[cfg(test)]
mod tests {
    #[test]
    fn has_price() { assert_eq!(super::price(), 5); }
}
"""
CARGO = {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n', "src/lib.rs": RUST}
GO_TEST = """package shop
import "testing"
func Test{0}(t *testing.T) {{ if {0}() != 5 {{ t.Fail() }} }}
"""
GO = {
    "go.mod": "module example.test/shop\ngo 1.21\n",
    "shop.go": "package shop\nfunc Price() int { return 5 }\n",
    "shop_test.go": GO_TEST.format("Price"),
}
JEST = {
    "package.json": "{}\n",
    "shop.js": "exports.price = () => 5;\n",
    "shop.test.js": "test('has price', () => expect(require('./shop').price()).toBe(5));\n",
}
PROJECTS = {
    "rust": (CARGO, "cargo test --offline --lib", "src/lib.rs", "has_price"),
    "go": (GO, "go test -vet=off ./...", "shop.go shop_test.go", "TestPrice"),
    "jest": (JEST, f"{TOOLS}/js/node_modules/.bin/jest", "shop.js shop.test.js", "has price"),
}


@pytest.fixture(autouse=True)
def tools(project):
    folders = (str(need(program).parent) for program in ("cargo", "go", "node"))
    project.env |= {
        "PATH": os.pathsep.join([project.env["PATH"], *folders]),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "GOCACHE": str(TOOLS / "go-cache"),
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
    }
    project.write(".git/info/exclude", "target/\nCargo.lock\n")


@pytest.mark.parametrize("language", PROJECTS)
def test_a_changed_expectation_is_found_by_the_old_test(project, language):
    files, gate, edited, test = PROJECTS[language]
    project.backlog("Tidy up", **files)
    project.agent(f"for f in {edited}; do sed s/5/6/ $f > new; mv new $f; done")
    task = project.run("--gate", gate, "--no-verifier", "--attempts", "1").task("1")
    assert (task["outcome"], task["tests"]["passed"]) == ("failed", 1)
    assert "the new code fails 1 test" in task["findings"][0]
    assert test in task["findings"][0]


@pytest.mark.parametrize("language", ["rust", "go"])
def test_tests_that_are_written_first_need_not_compile(project, language):
    files, gate, *_ = PROJECTS[language]
    project.backlog("Write failing tests for the tax", "Add the tax (depends on 1)", **files)
    if language == "rust":
        test = "extern crate shop;\n#[test]\nfn has_tax() { assert_eq!(shop::tax(), 5); }"
        project.agent(write("tests/tax.rs", test), task="1")
        project.agent("echo 'pub fn tax() -> u32 { 5 }' >> src/lib.rs", task="2")
    else:
        project.agent(write("tax_test.go", GO_TEST.format("Tax")), task="1")
        project.agent("echo 'func Tax() int { return 5 }' >> shop.go", task="2")
    done = project.run(
        "--gate", gate.replace("--lib", "--tests"), "--no-verifier", "--attempts", "1"
    )
    assert (done.code, done.task("2")["tests"]["passed"]) == (0, 2)
    assert done.task("1")["expected_failures"]
