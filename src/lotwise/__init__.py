"""Automated valuation of homes from one table of sales or listings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lotwise.core.version import __version__ as __version__

if TYPE_CHECKING:
    from lotwise.api import (
        Appraisal,
        Check,
        Comparison,
        appraise,
        check,
        compare,
        demo,
        describe,
        fit,
        load,
        simulate,
        value,
    )
    from lotwise.core.errors import LotwiseError, LotwiseWarning
    from lotwise.regressor import LotwiseRegressor
    from lotwise.valuation.valuer import Valuer

__all__ = [
    "Appraisal",
    "Check",
    "Comparison",
    "LotwiseError",
    "LotwiseRegressor",
    "LotwiseWarning",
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
_MODULES = {"LotwiseError": "core.errors", "LotwiseWarning": "core.errors", "LotwiseRegressor": "regressor"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `lotwise --help` is instant.
    if name not in __all__:
        raise AttributeError(f"module 'lotwise' has no attribute {name!r}")
    return getattr(import_module(f"lotwise.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
