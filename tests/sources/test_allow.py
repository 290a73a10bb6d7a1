"""A task's `allow` field is read in every format, and prose is not mistaken for it."""

import pytest

from treadle.core.model import Task
from treadle.sources import open_source

BOTH = ("treadle.toml", ".github/**")


@pytest.fixture
def read(tmp_path):
    def tasks(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return open_source(name.partition("/")[0], tmp_path, tmp_path).read().tasks

    return tasks


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("TODO.md", "- [ ] A\n  - allow: treadle.toml, .github/**\n- [ ] B\n"),
        ("TODO.md", "- [ ] A\n  - Allow:\n    - treadle.toml\n    - `.github/**`\n- [ ] B\n"),
        ("TODO.md", "- [ ] A (allow: `treadle.toml`, `.github/**`)\n- [ ] B\n"),
        ("TODO.md", "## [ ] A\n**Allow:** `treadle.toml` and `.github/**`\n\n## [ ] B\n"),
        ("TODO.md", "## [ ] A\n### Allow\n\n- treadle.toml\n- .github/**\n\n## [ ] B\n"),
        ("TODO.md", "## [ ] A\nAllow:\n```\ntreadle.toml\n.github/**\n```\n\n## [ ] B\n"),
        (
            "TODO.md",
            "|Task|Status|Allow|\n|--|--|--|\n|A|todo|treadle.toml, .github/**|\n|B|todo||\n",
        ),
        ("todo.txt", "A (allow: treadle.toml, .github/**)\nB\n"),
        ("t.csv", 'title,status,allow\nA,todo,"treadle.toml, .github/**"\nB,todo,\n'),
        ("t.json", '[{"title": "A", "allow": ["treadle.toml", ".github/**"]}, {"title": "B"}]'),
        ("t.yaml", "- title: A\n  allow: treadle.toml, .github/**\n- title: B\n"),
        ("t.yaml", "- title: A\n  allow: |\n    treadle.toml\n    .github/**\n- title: B\n"),
        ("issues/1.md", "---\nallow: [treadle.toml, .github/**]\n---\n# A\n"),
        ("issues/1.md", "# A\n\n| Allow | treadle.toml, .github/** |\n"),
    ],
)
def test_every_format_has_the_field(read, name, text):
    first, *others = read(name, text)
    assert (first.title, first.allow, first.acceptance) == ("A", BOTH, ())
    assert not any(task.allow for task in others)


@pytest.mark.parametrize(
    ("value", "globs"),
    [
        ("treadle.toml .github/**", BOTH),
        ("[\"treadle.toml\", '.github/**']", BOTH),
        (r"treadle.toml; .github/\*\*", BOTH),
        ("`treadle.toml`, `.github/**`.", BOTH),
        ("`treadle.toml` (to add the gate)", ("treadle.toml",)),
        ("treadle.toml - it needs a gate", ("treadle.toml",)),
        ("Makefile, vendor", ("Makefile", "vendor")),
        ("*.{js,ts}, !keep.js", ("*.{js,ts}", "!keep.js")),
        ("`my docs/a, b.md`", ("my docs/a, b.md",)),
        ("**", ("**",)),
        ("none", ()),
        ("users to log in", ()),
        ("`admin` users to log in", ()),
        ("editing treadle.toml, and nothing else", ()),
    ],
)
def test_spellings(read, value, globs):
    (task,) = read("TODO.md", f"## [ ] A\nallow: {value}\n")
    assert (task.allow, value in task.body) == (globs, True)


@pytest.mark.parametrize(
    ("name", "text", "criteria"),
    [
        ("TODO.md", "- [ ] A\n  - Allow: users to log in\n", ("Allow: users to log in",)),
        ("TODO.md", "## [ ] A\nAllow:\n- [ ] users to log in\n", ("users to log in",)),
        (
            "TODO.md",
            "## [ ] A\n### Acceptance\n- Allow: guests\n- Allow: users to log in\n",
            ("Allow: guests", "Allow: users to log in"),
        ),
        ("t.yaml", "- title: A\n  allow: users to log in\n", ()),
        ("t.json", '[{"title": "A", "allow": ["users to log in"]}]', ()),
        ("t.json", '[{"title": "A", "description": "allow: a.txt\\n\\nusers to log in #1"}]', ()),
        ("issues/1.md", "---\nallow: users to log in\n---\n# A\n", ()),
    ],
)
def test_prose_stays_prose(read, name, text, criteria):
    (task,) = read(name, text)
    assert (task.allow, task.acceptance) == ((), criteria)
    assert "users to log in" in task.body


def test_prose_stays_in_a_title(read):
    tasks = read("TODO.md", "- [ ] Allow: users to log in\n- [ ] Open up (allow: guests to read)\n")
    assert [(task.title, task.allow) for task in tasks] == [
        ("Allow: users to log in", ()),
        ("Open up (allow: guests to read)", ()),
    ]


def test_an_item_of_a_list_may_have_spaces(read):
    assert read("t.yaml", "- title: A\n  allow: [my docs/a.md]\n")[0].allow == ("my docs/a.md",)


def test_only_a_task_with_the_field_has_another_fingerprint():
    assert Task("1", "A", "b", verify=("c",)).fingerprint == "d673f0e7"
    assert Task("1", "A", "b", verify=("c",), allow=("d",)).fingerprint != "d673f0e7"
