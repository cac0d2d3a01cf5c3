"""Automated valuation of homes from one table of sales or listings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lotwise.core.version import __version__ as __version__

if TYPE_CHECKING:
    from lotwise.api.appraising import Appraisal as Appraisal
    from lotwise.api.appraising import appraise as appraise
    from lotwise.api.appraising import demo as demo
    from lotwise.api.auditing import RatioStudy as RatioStudy
    from lotwise.api.auditing import ratio_study as ratio_study
    from lotwise.api.checking import Check as Check
    from lotwise.api.checking import check as check
    from lotwise.api.comparing import Comparison as Comparison
    from lotwise.api.comparing import compare as compare
    from lotwise.api.describing import describe as describe
    from lotwise.api.explaining import explain as explain
    from lotwise.api.indexing import PriceIndex as PriceIndex
    from lotwise.api.indexing import index as index
    from lotwise.api.simulating import simulate as simulate
    from lotwise.api.supposing import WhatIf as WhatIf
    from lotwise.api.supposing import what_if as what_if
    from lotwise.api.valuing import fit as fit
    from lotwise.api.valuing import update as update
    from lotwise.api.valuing import value as value
    from lotwise.api.valuing import value_in_pieces as value_in_pieces
    from lotwise.core.errors import LotwiseError as LotwiseError
    from lotwise.core.errors import LotwiseWarning as LotwiseWarning
    from lotwise.regressor import LotwiseRegressor as LotwiseRegressor
    from lotwise.service import serve as serve
    from lotwise.valuation.explanation import Explanation as Explanation
    from lotwise.valuation.valuer import Valuer as Valuer
    from lotwise.valuation.valuer import load as load

_NAMES = {
    "api.appraising": ("Appraisal", "appraise", "demo"),
    "api.auditing": ("RatioStudy", "ratio_study"),
    "api.checking": ("Check", "check"),
    "api.comparing": ("Comparison", "compare"),
    "api.describing": ("describe",),
    "api.explaining": ("explain",),
    "api.indexing": ("PriceIndex", "index"),
    "api.simulating": ("simulate",),
    "api.supposing": ("WhatIf", "what_if"),
    "api.valuing": ("fit", "update", "value", "value_in_pieces"),
    "core.errors": ("LotwiseError", "LotwiseWarning"),
    "service": ("serve",),
    "regressor": ("LotwiseRegressor",),
    "valuation.explanation": ("Explanation",),
    "valuation.valuer": ("Valuer", "load"),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a command loads only what it needs.
    if name not in _MODULES:
        raise AttributeError(f"module 'lotwise' has no attribute {name!r}")
    return getattr(import_module(f"lotwise.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
