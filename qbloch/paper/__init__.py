"""The data sets, indexes, tables and figures of Sergioli et al. (arXiv:1603.00173)."""

from qbloch.paper.datasets import banana, gaussian, moon, three_gaussians
from qbloch.paper.figures import figure
from qbloch.paper.metrics import indexes, oracle
from qbloch.paper.tables import error_range, table

__all__ = [
    "banana",
    "error_range",
    "figure",
    "gaussian",
    "indexes",
    "moon",
    "oracle",
    "table",
    "three_gaussians",
]
