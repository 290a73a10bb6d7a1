"""These are the file suffixes and names that suggest a format."""

import re

MARKDOWN = (".md", ".markdown", ".mdx")
JSON = (".json", ".jsonl", ".ndjson", ".jsonc")
YAML = (".yaml", ".yml")
CSV = (".csv", ".tsv")
TEXT = ("", ".txt", ".text", ".todo", ".list", ".tasks")
DATA = (*JSON, *YAML, *CSV)
LIST_NAME = re.compile(r"(?:.*[-_. @])?(?:to[-_ ]?dos?|tasks|backlog|fix_plan|checklist)", re.I)
"""This matches the names that people give to a list of tasks, without the suffix."""
