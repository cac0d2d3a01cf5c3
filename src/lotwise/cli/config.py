"""Reading flags and features from a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

import typer

from lotwise.core.errors import LotwiseError, suggestion

FEATURES = "features"
_TABLE_KEYS = ("parcels", "lookup", "nearest", "count", "polygon")


def read_config(context: typer.Context, path: Path | None) -> None:
    """A file may serve several commands, so a key is unknown only if no command has it."""
    if path is None:
        return
    from lotwise.core.settings import flattened

    try:
        given = _beside(path.parent, tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        raise LotwiseError(f"Cannot read {path}: {error}.") from error
    context.meta[FEATURES] = given.pop(FEATURES, None)
    commands = context.find_root().command.commands.values()  # type: ignore[attr-defined]
    flags = {
        p.name: p
        for command in [*commands, context.command]
        for p in command.params
        if p.param_type_name == "option"
    }
    defaults = {}
    for key, setting in given.items():
        name = key.replace("-", "_")
        if name not in flags or name == "config":
            raise LotwiseError(
                f"{path} has an unknown key {key!r}. {suggestion(name, sorted([*flags, FEATURES]))}"
            )
        if isinstance(setting, dict):
            setting = [f"{inner}={entry}" for inner, entry in flattened(setting).items()]
        if isinstance(setting, list) and not flags[name].multiple:
            raise LotwiseError(f"In {path}, {key!r} takes a single value.")
        words = [str(word) for word in (setting if isinstance(setting, list) else [setting])]
        defaults[name] = words if flags[name].multiple else words[0]
    if context.command.name in ("value", "explain", "what-if"):
        # A change that mends the sales would spoil the properties.
        defaults.pop("rescale", None)
    context.default_map = defaults


def _beside(folder: Path, setting: Any, key: str = "") -> Any:
    """The tables that a config names are found from its own folder."""
    if isinstance(setting, dict):
        return {inner: _beside(folder, entry, inner) for inner, entry in setting.items()}
    if isinstance(setting, list):
        return [_beside(folder, entry, key) for entry in setting]
    return str(folder / setting) if key in _TABLE_KEYS and isinstance(setting, str) else setting
