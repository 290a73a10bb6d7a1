"""This package checks a version of the project out in a temporary folder, for gates to run in."""
