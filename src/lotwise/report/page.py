"""Filling in a template, as one HTML file that needs no network."""

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import jinja2

from lotwise.core.version import __version__
from lotwise.report import numbers, verdicts

_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


def render(template: str, specs: dict[str, Any], **context: Any) -> str:
    scripts = start_bundling().result() if specs else ""
    return (
        _environment()
        .get_template(template)
        .render(version=__version__, scripts=scripts, specs=specs, **context)
    )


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
        "exact": numbers.exact,
        "signed": lambda amount: numbers.exact(amount, "+"),
        "cell": numbers.cell,
        "shown": verdicts.shown,
        "total": lambda amounts, names: sum(amounts[name] for name in names),
    }
    environment.globals |= {"words": verdicts.WORDS, "measures": verdicts.MEASURES}
    return environment


@cache
def start_bundling() -> Future[str]:
    """Bundling the charts' scripts holds the GIL for over a second, so another process does it meanwhile."""
    return ThreadPoolExecutor(1).submit(
        subprocess.check_output, [sys.executable, "-P", "-c", _BUNDLE], encoding="utf-8"
    )
