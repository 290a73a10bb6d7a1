"""This package says which folders, variables and hosts each agent needs inside the sandbox."""
