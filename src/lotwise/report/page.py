"""Filling in a template, as one HTML file that needs no network."""

from functools import cache
from typing import Any

import jinja2
import vl_convert

from lotwise.core.version import __version__
from lotwise.report import numbers


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(version=__version__, scripts=_scripts(), **context)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lotwise.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "money": numbers.money,
        "figure": numbers.figure,
        "count": "{:,}".format,
        "percent": "{:.1f}%".format,
    }
    return environment


@cache
def _scripts() -> str:
    return vl_convert.javascript_bundle(None)  # type: ignore[arg-type]
