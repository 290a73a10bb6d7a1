"""This module parses a file with tree-sitter, and reduces it to a tree of statements.

The statements have the same form in every language, so the other modules need little knowledge of
any grammar. A file with syntax errors still gives the statements that the parser can recover.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# These sets name node types of all the grammars. Each named child of a block is a statement.
_BLOCKS = {
    *("block", "statement_block", "statement_list", "class_body", "declaration_list"),
    *("body_statement", "block_body", "then", "else", "lambda_literal"),
    *("compound_statement", "do_group"),
}
_SHELL_BLOCKS = {*_BLOCKS, "if_statement", "elif_clause", "else_clause", "case_item"}
_LITERALS = {
    *("string", "template_string", "regex", "jsx_text", "raw_string", "heredoc_body"),
    *("string_literal", "raw_string_literal", "interpreted_string_literal"),
    *("multiline_string_literal", "char_literal", "character_literal", "rune_literal"),
}
_NAMES = ("identifier", "identifier_pattern", "constant", "word", "variable_name")
# A formatter may add or remove the brackets of these.
_OPTIONAL_BRACKETS = {"parenthesized_expression", "formal_parameters"}
# Tools read these comments and those directly after them, so they count as code.
_DIRECTIVE = r"//go:|// \+build|// ?(?:Unordered o|O)utput:|/[\s\S]*@(?:jest|vitest)-environment"
_MAX_NESTING = 100

Kind = Literal["name", "string", "number", "symbol", "layout"]


class Token(NamedTuple):
    kind: Kind
    text: str
    """A string's text has no quotes."""
    depth: int
    """The depth in the syntax tree stands for indentation and for the precedence of operators."""
    node: Node


Code = tuple[tuple[str, str, int], ...]
"""This is a piece of code in a form that reformatting and comments do not change."""


class Statement:
    """This is a statement with its decorators or attributes, or else a whole file."""

    def __init__(self, nodes: list[Node], parent: Statement | None) -> None:
        last = nodes[-1]
        inner = last.child_by_field_name("definition") or last.child_by_field_name("declaration")
        self.node = inner or last
        self.start, self.end = nodes[0].start_byte, last.end_byte
        self.parent = parent
        self.ancestors: list[Statement] = [parent, *parent.ancestors] if parent else []
        self.children: list[Statement] = []
        """These are the statements in its blocks, including those of functions that it passes."""
        self.own_tokens: list[Token] = []
        """These leave out the tokens of its children."""
        self.tokens: list[Token] = []

    def walk(self) -> Iterator[Statement]:
        yield self
        for child in self.children:
            yield from child.walk()

    def field(self, name: str) -> str:
        return text_of(self.node.child_by_field_name(name))

    @cached_property
    def outline(self) -> str:
        """This is the statement on one line, without its children."""
        return outline_of(self.own_tokens)

    @cached_property
    def code(self) -> Code:
        return code_of(self.tokens)


def parse(text: str, grammar: str) -> Statement:
    """Return the statement that stands for the whole file."""
    from tree_sitter import Parser

    root = Parser(_load(grammar)).parse(text.encode()).root_node
    blocks = _SHELL_BLOCKS if grammar == "bash" else _BLOCKS
    file = Statement([root], None)
    pending = _children(root, file, 0, blocks, is_block=True)[::-1]
    in_directive = False
    while pending:
        node, statement, depth = pending.pop()
        node_type = node.type
        if node_type.endswith("comment"):
            in_directive = in_directive or bool(re.match(_DIRECTIVE, text_of(node)))
            if not in_directive:
                continue
        elif node.child_count and node_type not in _LITERALS:
            pending += _children(node, statement, depth, blocks, node_type in blocks)[::-1]
            continue
        else:
            in_directive = False
        token = _token(node, depth)
        statement.own_tokens.append(token)
        statement.tokens.append(token)
        for ancestor in statement.ancestors:
            ancestor.tokens.append(token)
    return file


@cache
def _load(grammar: str) -> Language:
    from tree_sitter import Language

    if grammar in ("typescript", "tsx"):
        load = getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")
    else:
        load = import_module(f"tree_sitter_{grammar}").language
    return Language(load())


def _children(
    node: Node, owner: Statement, depth: int, blocks: set[str], is_block: bool
) -> list[tuple[Node, Statement, int]]:
    """Return each child of `node` with the statement that it belongs to, and with its depth."""
    depth += node.type not in _OPTIONAL_BRACKETS
    lambda_body = node.child_by_field_name("body") if node.type == "arrow_function" else None
    if not (is_block or lambda_body) or len(owner.ancestors) > _MAX_NESTING:
        return [(child, owner, depth) for child in node.children]
    children = []
    attributes: list[Node] = []
    for child in node.children:
        is_statement = child.is_named and child.type not in blocks and not child.is_extra
        if child.type == "attribute_item":
            attributes.append(child)
        elif (is_statement or child.is_error) and (is_block or child == lambda_body):
            if not _is_docstring(child):
                owner.children.append(Statement([*attributes, child], owner))
                children += [(part, owner.children[-1], depth) for part in (*attributes, child)]
            attributes = []
        else:
            children.append((child, owner, depth))
    return children


def _is_docstring(node: Node) -> bool:
    """Tell whether a statement is a lone string that holds no doctest and runs no code."""
    if node.type != "expression_statement" or node.child_count != 1:
        return False
    return node.children[0].type == "string" and not re.search(r"(?i)^r?f|>>>", text_of(node))


def _token(node: Node, depth: int) -> Token:
    node_type, text = node.type, text_of(node)
    if node_type == "jsx_text":
        return Token("string" if text.strip() else "layout", " ".join(text.split()), depth, node)
    if node.is_named and (node_type in _LITERALS or text.startswith("`")):
        if quoted := re.fullmatch(r"(?s)(\w*)(\"{3}|'{3}|[\"'`])(.*)\2", text):
            prefix = f"{quoted[1]}:" if quoted[1] else ""
            text = prefix + re.sub(r"\\([\"'`])", r"\1", quoted[3])
        return Token("string", text, depth, node)
    if text[:1].isdigit():
        return Token("number", text, depth, node)
    if node_type.endswith(_NAMES):
        return Token("name", text, depth, node)
    is_layout = text.strip() in ("", ",", ";", "\\") or (
        text in "()" and node.parent is not None and node.parent.type in _OPTIONAL_BRACKETS
    )
    return Token("layout" if is_layout else "symbol", text, depth, node)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def outline_of(tokens: Iterable[Token]) -> str:
    """Return tokens as one line without comments, in which every string is written as `""`."""
    parts, previous, end = [], "(", 0
    for token in tokens:
        text = '""' if token.kind == "string" else token.text
        if token.node.start_byte > end and previous not in ("(", ".") and text not in (")", "."):
            parts.append(" ")
        parts.append(text)
        previous, end = text, token.node.end_byte
    return "".join(parts).rstrip("; ")


def code_of(tokens: Iterable[Token]) -> Code:
    kept = [token for token in tokens if token.kind != "layout"]
    return tuple((token.kind, token.text, token.depth - kept[0].depth) for token in kept)
