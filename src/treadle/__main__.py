"""This module makes `python -m treadle` run the command line."""

from treadle.cli import main

main()
