"""This package is `treadle demo`: `sample` holds the project, and `run` works through it."""
