"""These files run inside the test runners of the project, and never inside Treadle."""
