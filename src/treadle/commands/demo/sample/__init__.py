"""This package holds the demo's sample project, and the scripted worker that works on it."""

from pathlib import Path

SCRIPT = Path(__file__).with_name("script.toml")
WORKER = Path(__file__).with_name("worker.py")
