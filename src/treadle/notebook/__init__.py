"""This package keeps a project's files under `.loop/`: its lessons and its grading cycles."""
