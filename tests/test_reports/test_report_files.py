"""These tests have a shell command write the XML of Maven, Gradle and other tools."""

import pytest

MAVEN = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest">
  <testcase classname="shop.CartTest" name="adds(int)[1]"/>
  <testcase classname="shop.CartTest" name="flaky"><flakyFailure message="once"/></testcase>
  <testcase classname="shop.CartTest" name="later"><skipped message="not today"/></testcase>
  <testcase classname="shop.CartTest" name="total">
    <error message="no price">at Cart.java:3</error><rerunError message="again"/>
  </testcase>
</testsuite>"""


def suite(*cases):
    elements = [f'<testcase classname="A" name="{name}">{body}</testcase>' for name, body in cases]
    return f"<testsuite>{''.join(elements)}</testsuite>"


def copy(source, folder):
    return f"mkdir -p {folder} && cp {source} {folder}/TEST-a.xml"


def test_maven_modules_and_stale_reports(gate):
    gate.write(
        {
            "java/pom.xml": "",
            "java/libs/cart/pom.xml": "",
            "java/target/surefire-reports/TEST-old.xml": suite(("old", "")),
            "new.xml": MAVEN,
        }
    )
    for _ in range(2):
        assert gate.run(copy("new.xml", "java/libs/cart/target/surefire-reports")) == {
            "shop.CartTest::adds(int)[1]": "passed",
            "shop.CartTest::flaky": "passed",
            "shop.CartTest::later": "skipped",
            "shop.CartTest::total": "failed",
        }
    assert [case.name for case in gate.cases.values()] == ["adds", "flaky", "later", "total"]
    assert gate.cases["shop.CartTest::total"].message == "no price\n\nat Cart.java:3"
    assert gate.run("true") is None


def test_gradle_vouches_only_for_the_tasks_that_are_up_to_date(gate):
    gate.write(
        {
            "settings.gradle.kts": "",
            "build/test-results/test/TEST-a.xml": suite(("top()", "")),
            "app/build/test-results/test/TEST-a.xml": suite(("app()", "")),
            "app/build/test-results/slowTest/TEST-a.xml": suite(("slow()", "")),
            "lib/build/test-results/test/TEST-a.xml": suite(("lib()", "")),
        }
    )
    assert gate.run("echo '> Task :app:test UP-TO-DATE'") == {"A::app()": "passed"}
    assert gate.run("echo '> Task :test UP-TO-DATE'") == {"A::top()": "passed"}
    assert gate.run("echo '> Task :app:test SKIPPED'") is None


def test_gradles_retry_is_not_confused_with_a_shared_title(gate):
    tries = [(name, body) for name in ("flaky()", "[1] a") for body in ("<failure/>", "")]
    gate.write({"new.xml": suite(*tries)})
    assert gate.run(copy("new.xml", "build/test-results/test"), globs=["build/**/*.xml"]) == {
        "A::flaky()": "passed",
        "A::[1] a": "failed",
        "A::[1] a #2": "passed",
    }


@pytest.mark.parametrize("glob", ["out/*/*.xml", "**/TEST-*.xml", "./out/**", "out/**.xml"])
def test_named_reports(gate, glob):
    nested = """<testsuites><testcase name="bare" file="spec/a.rb"/>
        <testsuite name="outer"><testsuite name="inner"><testcase name="adds up"/></testsuite>
        </testsuite></testsuites>"""
    gate.write({"web/new.xml": nested, "web/spec/a.rb": "", "web/out/a/TEST-old.xml": MAVEN})
    command = f"{copy('new.xml', 'out/a')} && {copy('new.xml', 'node_modules/a')}"
    assert list(gate.run(command, [glob], cwd="web")) == ["web/spec/a.rb::bare", "inner::adds up"]
    assert [(case.name, case.file) for case in gate.cases.values()] == [
        ("bare", "web/spec/a.rb"),
        ("adds up", ""),
    ]


@pytest.mark.parametrize("text", ["", MAVEN[:200], "<html/>", '<?xml version="1.0" encoding="x"?>'])
def test_a_malformed_file_is_no_report(gate, text):
    gate.write({"new": text})
    assert gate.run("cp new report.xml", ["*.xml"]) is None


def test_a_long_message_keeps_its_assertion(gate):
    text = "setup\n" * 900 + "AssertionError: 2 is not 3\n" + "  at frame\n" * 900 + "the end"
    gate.write({"new": suite(("a", f"<failure>{text}</failure>"))})
    gate.run("cp new report.xml", ["*.xml"])
    message = gate.cases["A::a"].message
    assert len(message) <= 1500
    assert "AssertionError: 2 is not 3" in message and message.endswith("the end")
