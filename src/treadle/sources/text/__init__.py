"""These modules parse text and keep positions, so that one value can be edited alone."""
