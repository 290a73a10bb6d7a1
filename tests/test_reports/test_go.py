"""These tests run the real Go."""

import os

import pytest

from tests.support.programs import TOOLS, need

CART = """package cart

import ("fmt"; "os"; "os/exec"; "testing")

func TestTable(t *testing.T) {
    t.Parallel()
    t.Run("one item", func(t *testing.T) { t.Parallel(); fmt.Print("no newline") })
    t.Run("two", func(t *testing.T) { t.Parallel(); t.Errorf("got 3, want 2") })
}

func TestLater(t *testing.T) { t.Skip("not today") }

func TestStartsAnotherRun(t *testing.T) {
    inner := exec.Command(os.Args[0], "-test.v", "-test.run=TestTable")
    inner.Stdout = os.Stdout
    inner.Run()
    fmt.Println("FAIL\\texample.test/inner\\t0.01s")
}
"""


def go_test(package, body):
    return f'package {package}\nimport "testing"\nfunc TestA(t *testing.T) {{ {body} }}\n'


@pytest.fixture
def gate(gate):
    gate.env["PATH"] += os.pathsep + str(need("go").parent)
    # Building the standard library takes many seconds, so `make test` fills this cache first.
    gate.env |= {"GOCACHE": str(TOOLS / "go-cache"), "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    gate.write({"api/go.mod": "module example.test/shop\ngo 1.21\n"})
    return gate


@pytest.mark.parametrize("flag", ["", "-json"])
def test_subtests_skips_panics_and_build_failures(gate, flag):
    gate.write(
        {
            "api/cart/cart_test.go": CART,
            "api/later/a_test.go": go_test("later", "NotWrittenYet()"),
            "api/crash/a_test.go": go_test("crash", 'panic("out of stock")'),
        }
    )
    assert gate.run(f"cd api && go test -vet=off {flag} ./...") == {
        "example.test/shop/cart::TestLater": "skipped",
        "example.test/shop/cart::TestStartsAnotherRun": "passed",
        "example.test/shop/cart::TestTable": "failed",
        "example.test/shop/cart::TestTable/one_item": "passed",
        "example.test/shop/cart::TestTable/two": "failed",
        "example.test/shop/crash::TestA": "failed",
        "example.test/shop/later": "failed",
    }
    subtest = gate.cases["example.test/shop/cart::TestTable/two"]
    assert subtest.name == "TestTable" and "got 3, want 2" in subtest.message
    assert "out of stock" in gate.cases["example.test/shop/crash::TestA"].message
    unbuilt = gate.cases["example.test/shop/later"]
    assert unbuilt.name == "" and "undefined: NotWrittenYet" in unbuilt.message


def test_cached_results_saved_flags_and_other_commands(gate):
    gate.write(
        {"api/a.go": "package shop\n", "api/a_test.go": "//go:build slow\n\n" + go_test("shop", "")}
    )
    gate.run("go env -w GOFLAGS=-tags=slow")
    assert gate.run("go build ./... && go list", cwd="api") is None
    assert (gate.code, gate.output) == (0, "example.test/shop\n")
    for _ in range(2):
        assert gate.run("go test -vet=off .", cwd="api") == {"example.test/shop::TestA": "passed"}
    assert "(cached)" in gate.output


def test_an_exit_before_the_tests_gives_no_report(gate):
    early_exit = 'package shop\nimport "os"\nfunc init() { os.Exit(0) }\n'
    gate.write({"api/a.go": early_exit, "api/a_test.go": go_test("shop", "t.Fail()")})
    assert gate.run("go test -vet=off .", cwd="api") is None
    assert gate.code == 0
