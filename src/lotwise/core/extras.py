"""Libraries that only an extra installs."""

from importlib import import_module
from typing import Any

from lotwise.core.errors import LotwiseError


def optional(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise LotwiseError(
            f'{purpose} needs {error.name or module}. Install it with `pip install "lotwise[{extra}]"`, '
            f'or in a clone with `pip install ".[{extra}]"`.'
        ) from error
