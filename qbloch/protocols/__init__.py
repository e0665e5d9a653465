"""The methods: each one's circuit, its tests, and the weights that turn outcomes into losses."""

from qbloch.exact.copies import CopiesRule
from qbloch.exact.fitting import Rule
from qbloch.protocols.base import Protocol
from qbloch.protocols.copies import CopiesTomography
from qbloch.protocols.directed import Directed
from qbloch.protocols.ensembles import Mixtures
from qbloch.protocols.overlap import BellTest, SwapTest
from qbloch.protocols.tomography import Tomography

METHODS = ("tomography", "swap_test", "bell_test", "directed")
PROTOCOLS = (Tomography, SwapTest, BellTest, Directed, CopiesTomography)

__all__ = ["METHODS", "PROTOCOLS", "Protocol", "build"]


def build(method: str, rule: Rule, mixtures: Mixtures, distances: bool, adaptive: bool) -> Protocol:
    """The protocol of a method for a fitted rule."""
    if isinstance(rule, CopiesRule):
        return CopiesTomography(rule)
    if method == "directed":
        return Directed.plan(rule, distances=distances, adaptive=adaptive)
    if method == "tomography":
        return Tomography(rule, mixtures)
    return (SwapTest if method == "swap_test" else BellTest)(rule, mixtures)
