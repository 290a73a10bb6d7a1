"""This module finds the tests in a file, and the classes, modules and groups that hold them.

There is one function for each language. The patterns search `Code.masked`, in which `"~*"` matches
any string literal.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from treadle.guards.code import Code


class Block(NamedTuple):
    """A block is a test, a group of tests or another definition, with its place in the file."""

    name: str
    start: int
    """The block starts at its first decorator, attribute or annotation."""
    body_start: int
    end: int
    is_test: bool


class _Declaration(NamedTuple):
    name: str
    start: int
    name_end: int
    header: str
    """This is the masked text from the first annotation to the end of the name."""


def python(code: Code) -> Iterator[Block]:
    base_classes = set(re.findall(r"\w+", " ".join(re.findall(r"class \w+\((.*)", code.masked))))
    decorator_or_definition = (
        r"(?m)^[ \t]*(?:@|(?:async +)?(?P<keyword>def|class) +(?P<name>\w+) *(?P<bracket>\(?))"
    )
    blocks: dict[str, Block] = {}
    # Each enclosing block is paired with whether a test runner looks for tests inside it.
    enclosing: list[tuple[Block, bool]] = []
    start = None
    for match in re.finditer(decorator_or_definition, code.masked):
        if start is None:
            start = match.start()
        if not match["keyword"]:
            continue
        while enclosing and enclosing[-1][0].end <= start:
            enclosing.pop()
        name = match["name"]
        full_name, is_reachable = name, True
        if enclosing:
            parent, is_reachable = enclosing[-1]
            full_name = f"{parent.name}.{name}"
        signature_end = match.end()
        if match["bracket"]:
            signature_end = code.bracket_end(match.start("bracket"))
        is_test = holds_tests = False
        if match["keyword"] == "def":
            decorators = code.masked[start : match.start()]
            is_test = name.startswith("test") and "fixture" not in decorators
        else:
            has_test_base = re.search(
                "Test|Case|Base|Mixin", code.masked[match.end() : signature_end]
            )
            holds_tests = name.startswith("Test") or name in base_classes or bool(has_test_base)
        body_start = max(code.masked.find(":", signature_end) + 1, signature_end)
        end = code.indented_block_end(match.start())
        # A second definition of a name replaces the first, which then never runs.
        blocks[full_name] = Block(full_name, start, body_start, end, is_test and is_reachable)
        enclosing.append((blocks[full_name], holds_tests and is_reachable))
        start = None
    yield from blocks.values()


def javascript(code: Code) -> Iterator[Block]:
    test_or_group_call = (
        r"(?<![\w.$])(?:Deno\.|t\.)?[xf]?(?P<function>it|test|specify|describe|context|suite)"
        r"(?P<modifiers>(?:\.\w+)*)"  # .skip, .each
        r'(?:"~*")?\s*\('  # The table of .each may be a template literal.
    )
    hook_or_setting = r"\.(before|after|use|step|extend|set|info|slow)"
    string_or_name_argument = re.compile(r'\(\s*("~*"|[\w.]+(?=\s*,))')
    function_body = re.compile(r"(?:=>|\))\s*\{")
    for match in re.finditer(test_or_group_call, code.masked):
        modifiers = match["modifiers"]
        if re.match(hook_or_setting, modifiers):
            continue
        call = match.end() - 1
        # In `it.each(table)(title, body)`, the second call defines the test.
        if code.masked.startswith("(", code.bracket_end(call)):
            call = code.bracket_end(call)
        end = code.bracket_end(call)
        title = string_or_name_argument.match(code.masked, call)
        if not title:
            continue
        # A call such as `test.skip(isMobile, "why")` defines no test.
        if modifiers and title[1][0] != '"' and "{" not in code.masked[call:end]:
            continue
        body = function_body.search(code.masked, title.end(), end)
        name = code.text[title.start(1) : title.end(1)].strip("\"'`").replace("\\", "")
        is_test = match["function"] in ("it", "test", "specify") and "describe" not in modifiers
        yield Block(name, match.start(), body.end() if body else title.end(), end, is_test)


def go(code: Code) -> Iterator[Block]:
    test_function = r"(?m)^func (?:\([^)\n]*\) )?((?:Test|Fuzz|Example)(?![a-z])\w*)\("
    for match in re.finditer(test_function, code.masked):
        name = match[1]
        yield _braced_block(code, name, match.start(), match.end(), is_test=name != "TestMain")


def rust(code: Code) -> Iterator[Block]:
    attribute_or_declaration = r"#\[|\b(?:fn|mod)\s+(\w+)"
    test_attribute = r"#\[\s*(?:\w+::)*(?:test|rstest|test_case|\w+_test)\b"
    for name, start, name_end, header in _declarations(code, attribute_or_declaration):
        is_test = bool(re.search(test_attribute, header))
        yield _braced_block(code, name, start, name_end, is_test)


def jvm(code: Code) -> Iterator[Block]:
    annotation_or_declaration = r'@[\w.]+\(?|\b(?:void|fun|class)\s+(\w+|"~*")'
    test_annotation_on_method = r"@(?:\w+\.)*\w*Test(?:Factory)?\b(?![\s\S]*\bclass\b)"
    for name, start, name_end, header in _declarations(code, annotation_or_declaration):
        is_junit3_test = name.startswith("test") and "TestCase" in code.masked
        is_test = is_junit3_test or bool(re.search(test_annotation_on_method, header))
        yield _braced_block(code, name, start, name_end, is_test)


def ruby(code: Code) -> Iterator[Block]:
    test_or_group = (
        r"(?m)^[ \t]*(?:def (?P<method>test_\w+)|(?:RSpec\.)?[xf]?"
        r'(?:(?P<example>it|test|specify|scenario)|describe|context)\b[ (]*(?P<title>"~*"|[\w:]*))'
    )
    for match in re.finditer(test_or_group, code.masked):
        title = code.text[match.start("title") : match.end("title")].strip("\"'")
        end = code.indented_block_end(match.start())
        line_end = code.masked.find("\n", match.end(), end)
        body_start = match.end() if line_end < 0 else line_end
        is_test = bool(match["method"] or match["example"])
        yield Block(match["method"] or title or "it", match.start(), body_start, end, is_test)


def shell(code: Code) -> Iterator[Block]:
    bats_test_or_function = (
        r'(?m)^(?:@test (?P<title>"~*")|(?:function )?(?P<function>test\w+) *(?:\(\))?)\s*\{'
    )
    for match in re.finditer(bats_test_or_function, code.masked):
        name = match["function"] or code.text[match.start("title") + 1 : match.end("title") - 1]
        yield _braced_block(code, name, match.start(), match.end() - 1, is_test=True)


def _declarations(code: Code, pattern: str) -> Iterator[_Declaration]:
    """Yield each declaration together with the annotations directly before it.

    `pattern` matches the start of an annotation, or a declaration with its name in group 1.
    """
    other_statement = re.compile("[;{}=]")
    start, annotation_end = 0, -1
    for match in re.finditer(pattern, code.masked):
        if match.start() < annotation_end:
            continue
        if annotation_end < 0 or other_statement.search(code.masked, annotation_end, match.start()):
            start = match.start()
        if match[1]:
            name = code.text[match.start(1) : match.end(1)].strip("`")
            yield _Declaration(name, start, match.end(), code.masked[start : match.end()])
            annotation_end = -1
        else:
            annotation_end = code.bracket_end(match.end() - 1)


def _braced_block(code: Code, name: str, start: int, name_end: int, is_test: bool) -> Block:
    """Return the block whose body opens at the first brace after `name_end`, if it has a body."""
    match = re.compile("[{;]").search(code.masked, name_end)
    brace = match.start() if match else name_end
    return Block(name, start, brace + 1, code.bracket_end(brace), is_test)
