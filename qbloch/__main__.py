"""``python -m qbloch``."""

import sys

from qbloch.cli import main

sys.exit(main())
