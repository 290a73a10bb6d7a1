"""The core makes decisions, and has no effects. It uses no files, clock, chance or processes."""
