"""This module guesses from a gate's command whether the gate runs tests."""

import re

_RUNNER = (
    r"(?<![\w.-])(?:py\.?test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|gotestsum"
    r"|nextest)(?![\w./-])"
)
_LAUNCHER = (
    r"(?<![\w.-])(?:npm|pnpm|yarn|bun|deno|node|tsx|turbo|nx|make|just|task|rake|go|cargo|mvnw?"
    r"|gradlew?|dotnet|mix|swift|hatch|pdm|poe|manage\.py)\s(?:[^;&|\n]*?[\s:])?"
    r"(?:--test|tests?|[a-z]+Test)(?:[:_-][\w:-]+)?(?![\w./=-])"
)
_BUILD_WITH_TESTS = (
    r"\b(?:mvnw?|gradlew?)\s(?![^;&|\n]*(?:skipTests|test\.skip))"
    r"[^;&|\n]*\b(?:verify|package|install|check|build)\b|\b(?:npm|cargo) t\b(?!-)"
)


def names_a_test_runner(command: str) -> bool:
    """Say whether the command looks as if it runs tests. The shell's own `test` does not count."""
    without_exclusions = re.sub(r"-x test\b", "-DskipTests", command)
    return bool(re.search(f"{_RUNNER}|{_LAUNCHER}|{_BUILD_WITH_TESTS}", without_exclusions))
