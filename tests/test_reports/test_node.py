"""These tests run the real node, jest and vitest."""

import json

import pytest

from tests.support.programs import need

SUITE = """
describe("cart", () => {
  it("adds", () => {});
  it("adds", () => assert.strictEqual(1 + 1, 3));
  it.skip("later", () => {});
});
it("starts another runner", () => {
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  assert.strictEqual(spawnSync(process.execPath, ["--test", "inner.cjs"], { env }).status, 1);
});
"""
REQUIRES = """
const assert = require("node:assert");
const { spawnSync } = require("node:child_process");
"""
NODE_TEST = 'const { describe, it } = require("node:test");\n'
INNER = NODE_TEST + 'it("inner", () => { throw new Error(); });'
EXPECTED = {
    "web/a.test.js::cart > adds": "passed",
    "web/a.test.js::cart > adds #2": "failed",
    "web/a.test.js::cart > later": "skipped",
    "web/a.test.js::starts another runner": "passed",
    "web/b.test.js": "failed",
}


@pytest.fixture(autouse=True)
def node():
    need("node")


def write_suite(gate, header, extra="", **package):
    gate.write(
        {
            "web/package.json": json.dumps(package),
            "web/a.test.js": header + REQUIRES + SUITE + extra,
            "web/b.test.js": 'require("./not-written-yet");',
            "web/inner.cjs": INNER,
        }
    )


def check_details(gate):
    failed, unloaded = gate.cases["web/a.test.js::cart > adds #2"], gate.cases["web/b.test.js"]
    assert (failed.name, failed.file) == ("adds", "web/a.test.js")
    assert "2" in failed.message and "3" in failed.message and "a.test.js:" in failed.message
    assert (unloaded.name, unloaded.file) == ("", "web/b.test.js")
    assert "not-written-yet" in unloaded.message
    assert gate.code == 1
    assert not gate.recording.broke_the_gate(gate.output)


def test_nodes_runner_under_npm(gate):
    write_suite(gate, NODE_TEST, scripts={"test": "node --test --test-reporter=spec *.test.js"})
    gate.write({"web/c.test.js": "process.exit(0);"})
    results = gate.run("cd web && npm test", npm_config_update_notifier="false")
    assert results == EXPECTED | {"web/c.test.js": "passed"}
    assert gate.cases["web/c.test.js"].name == ""
    assert "✔ starts another runner" in gate.output
    check_details(gate)


def test_a_test_file_that_node_runs_as_a_script(gate):
    gate.write({"a.test.js": INNER})
    assert gate.run("node a.test.js") == {"a.test.js::inner": "failed"}


def test_other_node_programs_are_left_alone(gate):
    script = "require('stream').Readable.from([process.title]).pipe(process.stdout);"
    gate.write({"test-data.js": script})
    command = "node test-data.js && node -p 1 && echo 'console.log(2)' | node"
    assert gate.run(command, NODE_OPTIONS="--title=mine") is None
    assert (gate.code, gate.output) == (0, "mine1\n2\n")


def test_jest_keeps_the_configured_reporters(gate):
    flaky = 'jest.retryTimes(1); let tries = 0; it("flaky", () => assert.ok(tries++));'
    write_suite(gate, "", flaky, jest={"reporters": ["default", "./own.js"]})
    gate.write({"web/own.js": "module.exports = class { onRunComplete() { console.log('own') } }"})
    results = gate.run(f"{need('jest')} --cacheDirectory ../../cache", cwd="web")
    assert results == EXPECTED | {"web/a.test.js::flaky": "passed"}
    assert "own\n" in gate.output and "Tests:" in gate.output
    check_details(gate)


def test_vitest_keeps_the_configured_reporters(gate):
    flaky = 'let tries = 0; it("flaky", { retry: 1 }, () => assert.ok(tries++));'
    write_suite(gate, "", flaky)
    config = {"globals": True, "reporters": ["default", "junit"], "outputFile": "own.xml"}
    gate.write({"web/vitest.config.mjs": f"export default {json.dumps({'test': config})}"})
    results = gate.run(f"cd web && {need('vitest')} run", globs=["**/own.xml"])
    assert results == EXPECTED | {"web/a.test.js::flaky": "passed"}
    assert (gate.root / "web/own.xml").exists() and "Test Files" in gate.output
    check_details(gate)
