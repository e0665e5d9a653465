"""``python -m qbloch``."""

from qbloch.cli import script

script()
