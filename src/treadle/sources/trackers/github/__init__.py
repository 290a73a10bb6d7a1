"""These modules read and close GitHub issues through the `gh` CLI, with the user's login."""
