"""Progress and warnings on standard error; the summary alone on standard output."""

import json
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import typer

from lotwise.cli.summaries import Lines, Summary
from lotwise.core.errors import LotwiseWarning
from lotwise.core.progress import logger


@contextmanager
def working() -> Iterator[list[str]]:
    """Draw a bar while the block runs. The list that it gives ends up holding the warnings."""
    bar = _bar() if sys.stderr.isatty() else None

    class Draw(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not hasattr(record, "done"):
                print(record.getMessage(), file=sys.stderr)
            elif bar:
                bar.update(bar.task_ids[0], description=record.getMessage(), completed=record.done)

    handler = Draw()
    messages: list[str] = []
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with bar or nullcontext(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LotwiseWarning)
            yield messages
        messages += [str(warning.message) for warning in caught]
    finally:
        logger.removeHandler(handler)


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    bar.add_task("Reading", total=1.0)
    return bar


def show(summary: Summary, lines: Lines, messages: list[str], context: typer.Context) -> None:
    messages = list(dict.fromkeys(messages))
    for message in messages:
        complain("Warning", message)
    if context.params["json"]:
        print(json.dumps(summary | {"warnings": messages}, indent=2))
    else:
        for label, text in lines + [("Wrote", path) for path in summary["files"].values()]:
            print(label.ljust(11 if label else 0) + _printable(text))


def complain(label: str, message: str) -> None:
    print(f"{label}: " + "\n".join(map(_printable, message.split("\n"))), file=sys.stderr)


def _printable(text: str) -> str:
    """A cell must not steer the terminal, nor crash one that lacks its letters."""
    encoding = sys.stdout.encoding or "utf-8"
    return (
        "".join(c if c.isprintable() else " " for c in text)
        .encode(encoding, "backslashreplace")
        .decode(encoding)
    )
