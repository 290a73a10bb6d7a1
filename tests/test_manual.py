"""The manual's links resolve, and the code that it quotes is really in the repository."""

import re
import textwrap
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from treadle.config.option_table import OPTIONS

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """Return the anchors that GitHub gives to the page's headings."""
    tokens, counts, anchors = tokens_of(page), Counter(), set()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(part.content for part in tokens[position + 1].children)
            anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            anchors.add(f"{anchor}-{counts[anchor]}" if counts[anchor] else anchor)
            counts[anchor] += 1
    return anchors


def links_of(page):
    """Yield the file and the anchor to which each relative link or image points."""
    for token in tokens_of(page):
        for part in token.children or ():
            if part.type not in ("link_open", "image"):
                continue
            url = urlsplit(part.attrGet("href") or part.attrGet("src"))
            if not url.scheme:
                file = (page.parent / unquote(url.path)).resolve() if url.path else page
                yield file, unquote(url.fragment)


def broken_links(page):
    broken = []
    for file, anchor in links_of(page):
        if not file.exists() or (anchor and anchor not in anchors_of(file)):
            broken.append((file.name, anchor))
    return broken


def quotations_of(page):
    """Yield the path and the code of each block that follows the comment `<!-- from PATH -->`."""
    tokens = tokens_of(page)
    for position, token in enumerate(tokens):
        match = re.fullmatch(r"<!-- from (\S+) -->\s*", token.content)
        if token.type == "html_block" and match:
            block = tokens[position + 1]
            assert block.type == "fence", f"no code block follows {match[0]}"
            yield match[1], block.content.rstrip("\n")


def contains(text, code):
    """Tell whether `text` has this code, perhaps indented, as a method is in its class."""
    return any(textwrap.indent(code, indent) in text for indent in ("", "    "))


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `run`'s page\n\n[a](#a-runs-page) [b](page.md#code) ![c](gone.png)\n\n"
        "| Table |\n|---|\n| [d](gone.md) |\n\n```sh\n# code\n[e](not-a-link)\n```\n"
    )
    assert broken_links(page) == [("page.md", "code"), ("gone.png", ""), ("gone.md", "")]


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {file for file, _ in links_of(README)} == {README}


def test_quoted_code_is_in_the_file_that_it_names():
    quotations = [quotation for page in PAGES for quotation in quotations_of(page)]
    toys = {"tests/agents/toy_agent.py", "tests/trackers/toy_tracker.py"}
    assert toys <= {path for path, _ in quotations}
    for path, code in quotations:
        assert contains((ROOT / path).read_text(encoding="utf-8"), code), f"{path} lacks:\n{code}"


def test_every_option_is_in_the_table_of_options():
    lines = (ROOT / "docs/reference/running.md").read_text(encoding="utf-8").splitlines()
    first_cells = [line.split(" | ")[0] for line in lines if line.startswith("| `--")]
    documented = set(re.findall(r"--[a-z-]+", " ".join(first_cells)))
    assert {option.name for option in OPTIONS.values()} - documented == {"SOURCE"}
