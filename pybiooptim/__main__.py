"""`python -m pybiooptim`."""

import sys

from pybiooptim.cli import main

if __name__ == "__main__":
    sys.exit(main())
