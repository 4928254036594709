"""`python -m pybiooptim`."""

import sys

from pybiooptim.cli import program

if __name__ == "__main__":
    sys.exit(program())
