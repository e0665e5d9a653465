"""CSV files as people save them: read without guessing, and written so that text stays text."""

from qbloch.tables.reading import Rows, read_test, read_training
from qbloch.tables.writing import write_csv

__all__ = ["Rows", "read_test", "read_training", "write_csv"]
