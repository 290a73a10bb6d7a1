import pytest

from treadle.core.verdict import InvalidVerdict, parse

HEAD = "## Verdict\n\n| # | Criterion | Verdict | Evidence |\n|---|---|---|---|\n"


def verdict(rulings, result, unscorable="none", summary=""):
    rows = "".join(f"| {n} | Rule | {r} | seen |\n" for n, r in enumerate(rulings.split(), 1))
    end = f"**FAIL summary**: {summary}\n" if summary else ""
    return f"{HEAD}{rows}\n**Unscorable criteria**: {unscorable}\n**Result**: {result}\n{end}"


PASS = verdict("pass pass", "PASS (2/2)")
FAIL = verdict("pass fail", "FAIL (1/2)", summary="#2 has no test.")
KOREAN = (
    "| 1 | 게이트 | pass | 확인 |\n| 2 | 인용 | fail | 없음 |\n\n"
    "**채점 불가 기준**: 없음\n**결과**: FAIL (1/2)\n**FAIL 사유 요약**: 인용 누락"
)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (PASS, (2, 2, "", "")),
        (f"I looked.\n\n```markdown\n{PASS}```\n", (2, 2, "", "")),
        (PASS.replace("**Result**:", "Result:").replace("\n", "\r\n"), (2, 2, "", "")),
        (verdict("**PASS** ✅pass", "**PASS** (2/2)"), (2, 2, "", "")),
        (verdict("pass pass", "PASS", "None (all were checkable)"), (2, 2, "", "")),
        (FAIL, (1, 2, "#2 has no test.", "")),
        (f"A file holds:\n```\n{PASS}```\n{FAIL}", (1, 2, "#2 has no test.", "")),
        (KOREAN, (1, 2, "인용 누락", "")),
        (verdict("pass unscorable", "PASS (1/1)", "#2 is vague"), (1, 1, "", "#2 is vague")),
        (verdict("pass", "PASS (1/1)", "#2 is vague"), (1, 1, "", "#2 is vague")),
    ],
)
def test_a_sound_verdict_is_read(message, expected):
    ruling = parse(message, 2)
    assert (ruling.passed, ruling.total, ruling.summary, ruling.unscorable) == expected


@pytest.mark.parametrize(
    "message",
    [
        "",
        "Looks good to me. PASS",
        "**Result**: PASS (2/2)",
        verdict("", "PASS (0/0)"),
        verdict("unscorable unscorable", "PASS (0/0)", "#1, #2"),
        verdict("pass", "PASS (1/1)"),
        verdict("pass", "PASS (1/1)", "None, all were scorable"),
        verdict("pass", "PASS (1/1)", "None of the 2 criteria."),
        verdict("pass ❌", "PASS"),
        verdict("pass n/a", "PASS (1/1)"),
        verdict("pass fail", "PASS (2/2)"),
        verdict("pass partial", "PASS (2/2)"),
        verdict("pass pass", "PASS (3/3)"),
        verdict("pass pass", "FAIL (2/2)", summary="x"),
        verdict("pass pass", "PASS or FAIL"),
        verdict("pass fail", "FAIL (1/2)"),
        FAIL + PASS,
        "".join(f"+{line}\n" for line in PASS.splitlines()),
        "".join(f"> {line}\n" for line in PASS.splitlines()),
    ],
)
def test_anything_else_is_no_verdict(message):
    with pytest.raises(InvalidVerdict):
        parse(message, 2)


def test_a_verdict_copied_from_the_work_is_no_verdict():
    with pytest.raises(InvalidVerdict, match="repeats"):
        parse(PASS, 2, ["".join(f"+{line}\n" for line in PASS.splitlines())])
