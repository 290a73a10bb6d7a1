"""These functions say, for each language, whether a statement defines a test or a group of them."""

import re
from typing import Literal, NamedTuple

from treadle.guards.syntax import Statement, text_of


class Definition(NamedTuple):
    name: str
    kind: Literal["test", "group", "other"]
    """A skip inside a definition applies only to the tests within that definition."""


def python(statement: Statement) -> Definition | None:
    if statement.node.type not in ("function_definition", "class_definition"):
        return None
    name = statement.field("name")
    outer = next(filter(None, map(python, statement.ancestors)), None)
    if outer and outer.kind != "group":
        return Definition(name, "other")
    if statement.node.type == "function_definition":
        is_fixture = re.search(r"@[\w.]*fixture\b", statement.outline)
        return Definition(name, "test" if name.startswith("test") and not is_fixture else "other")
    siblings = statement.ancestors[0].children
    holds_tests = (
        name.startswith("Test")
        or re.search("Test|Case|Base|Mixin", statement.field("superclasses"))
        or any(name in re.findall(r"\w+", other.field("superclasses")) for other in siblings)
    )
    return Definition(name, "group" if holds_tests else "other")


_JAVASCRIPT_FUNCTION = (
    r"(?:await |return |void )?(?:Deno\.|t\.)?[xf]?(?:(it|test|specify)|describe|context|suite)\b"
    r"(?!\.(?:before|after|use|step|extend|set|info|slow))((?:\.\w+)*)[(\"<]"
)


def javascript(statement: Statement) -> Definition | None:
    function = re.match(_JAVASCRIPT_FUNCTION, statement.outline)
    if not function:
        return None
    # The outermost call is the one with the title, also in `it.each(table)(title, body)`.
    call = statement.node
    while call.type != "call_expression" and call.named_children:
        call = call.named_children[0]
    argument_list = call.child_by_field_name("arguments")
    arguments = argument_list.named_children if argument_list else []
    title = next((argument for argument in arguments if not argument.is_extra), None)
    if title is None:
        return None
    if title.type in ("string", "template_string"):
        name = next(token.text for token in statement.tokens if token.node == title)
    elif len(arguments) > 1 and arguments[-1].type != "string":
        name = " ".join(text_of(title).split())
    else:
        return None  # A call such as `test.skip(isMobile, "why")` defines no test.
    return Definition(name, "test" if function[1] and "describe" not in function[2] else "group")


def go(statement: Statement) -> Definition | None:
    if statement.node.type not in ("function_declaration", "method_declaration"):
        return None
    name = statement.field("name")
    is_test = re.match(r"(?!TestMain$)(?:Test|Fuzz|Example)(?![a-z])", name)
    return Definition(name, "test" if is_test else "other")


def rust(statement: Statement) -> Definition | None:
    if statement.node.type == "mod_item":
        return Definition(statement.field("name"), "group")
    if statement.node.type != "function_item":
        return None
    is_test = re.search(r"#\[(?:\w+::)*(?:test|rstest|test_case|\w+_test)\b", statement.outline)
    return Definition(statement.field("name"), "test" if is_test else "other")


def jvm(statement: Statement) -> Definition | None:
    name = statement.field("name").strip("`")
    if statement.node.type == "class_declaration":
        return Definition(name, "group")
    if statement.node.type not in ("method_declaration", "function_declaration"):
        return None
    is_junit3_test = name.startswith("test") and "TestCase" in statement.ancestors[0].outline
    is_annotated = re.search(r"@(?:\w+\.)*\w*Test(?:Factory)?\b", statement.outline)
    return Definition(name, "test" if is_junit3_test or is_annotated else "other")


def ruby(statement: Statement) -> Definition | None:
    name = statement.field("name")
    if statement.node.type in ("class", "module"):
        return Definition(name, "group")
    if statement.node.type == "method":
        return Definition(name, "test" if name.startswith("test_") else "other")
    function = re.match(
        r"(?:RSpec\.)?[xf]?(?:(it|test|specify|scenario)|describe|context)[ (]", statement.outline
    )
    if not function or statement.node.type != "call":
        return None
    titles = (token.text for token in statement.own_tokens if token.kind == "string")
    title = next(titles, statement.field("arguments") or "it")
    return Definition(title, "test" if function[1] else "group")


def shell(statement: Statement) -> Definition | None:
    if statement.node.type != "function_definition":
        return None
    name = statement.field("name")
    if name == "bats_test":
        titles = (token.text for token in statement.tokens if token.kind == "string")
        return Definition(next(titles, name), "test")
    return Definition(name, "test" if re.match(r"test\w", name) else "other")


def bats_as_shell(text: str) -> str:
    """Rewrite each `@test "title" {` as a function, because bash has no such form."""
    return re.sub(r"(?m)^@test +(\".*\"|'.*') *\{", r"bats_test() { : \1;", text)
