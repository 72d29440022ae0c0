"""`python -m symad` runs the command."""

import sys

from symad.command.main import main

if __name__ == "__main__":
    sys.exit(main())
