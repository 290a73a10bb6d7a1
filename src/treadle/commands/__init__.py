"""Each module carries out one thing that a user asks for. Nothing here prints."""
