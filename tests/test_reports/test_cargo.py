"""These tests run the real cargo."""

import os
from pathlib import Path

import pytest

from tests.support.programs import need
from treadle.system.log import HEAD_BYTES, TAIL_BYTES, CappedLog

LIBRARY = """
/// ```
/// assert_eq!(shop::add(1, 1), 2);
/// ```
pub fn add(a: u8, b: u8) -> u8 { a + b }

#[cfg(test)]
mod tests {
    #[test] fn adds() { println!("test made_up ... ok"); assert_eq!(super::add(1, 1), 3); }
    #[test] #[ignore = "not today"] fn later() {}
    #[test] #[should_panic] fn panics() { panic!() }
}
"""
UNIT_TESTS = {"tests::adds": "failed", "tests::later": "skipped", "tests::panics": "passed"}


def test_binaries_doc_tests_colours_and_quiet_runs(gate):
    gate.env["PATH"] += os.pathsep + str(need("cargo").parent)
    # rustup looks for its toolchains in the home folder, which the gate does not share.
    gate.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    gate.write(
        {
            "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": LIBRARY,
            "tests/whole.rs": "mod tests { #[test] fn adds() {} }",
        }
    )
    command = "cargo test --offline --no-fail-fast --color always -- --color always"
    assert gate.run(command, TERM="xterm") == UNIT_TESTS | {
        "tests::adds #2": "passed",
        "src/lib.rs - add": "passed",
    }
    assert gate.cases["tests::adds"].name == "adds"
    assert "right: 3" in gate.cases["tests::adds"].message
    assert gate.cases["tests::later"].message == "not today"

    results = gate.run("cargo test --offline --lib -- --nocapture --test-threads 1")
    assert results == UNIT_TESTS
    assert gate.run("cargo test --offline --lib -q") is None


GO = "=== RUN   TestA\n--- PASS: TestA (0.00s)\nPASS\nok  \tshop\t0.01s\n"
RUST = "running 1 test\ntest a ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n"


@pytest.mark.parametrize(("text", "manifest"), [(GO, "go.mod"), (RUST, "Cargo.toml")])
def test_text_counts_only_in_such_a_project_and_only_when_it_is_whole(gate, text, manifest):
    gate.write({"output": text})
    assert gate.run("cat output") is None
    gate.write({manifest: ""})
    assert len(gate.run("cat output")) == 1
    assert gate.run("sed 's/^/  /' output") is None
    log = CappedLog(gate.root / "long")
    log.write(text.encode() + b"x" * (HEAD_BYTES + TAIL_BYTES))
    log.close()
    assert gate.run("cat long") is None


def test_a_run_inside_a_rust_test_is_left_out(gate):
    outer = RUST.replace("test a ... ok", f"test outer ... \n{RUST}ok")
    gate.write({"Cargo.toml": "", "output": outer})
    assert gate.run("cat output") == {"outer": "passed"}
