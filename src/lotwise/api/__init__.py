"""The public verbs. Each setting is a keyword named like its flag: `as_of` for `--as-of`."""

from lotwise.api.checking import Check, check
from lotwise.api.comparing import Comparison, compare
from lotwise.api.describing import describe
from lotwise.api.simulating import simulate
from lotwise.api.valuing import Appraisal, appraise, demo, fit, value
from lotwise.valuation.valuer import Valuer, load

__all__ = [
    "Appraisal",
    "Check",
    "Comparison",
    "Valuer",
    "appraise",
    "check",
    "compare",
    "demo",
    "describe",
    "fit",
    "load",
    "simulate",
    "value",
]
