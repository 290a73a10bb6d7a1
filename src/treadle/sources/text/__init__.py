"""These modules read and parse text. They keep positions, so one value can be edited alone."""
