"""These modules fetch from and push to a git remote."""
