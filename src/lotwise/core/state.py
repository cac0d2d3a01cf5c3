"""Frozen dataclasses to and from JSON plus arrays, guided by their annotations. No pickle."""

import dataclasses
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from lotwise.core.arrays import Flags, Floats, Ints

Arrays = dict[str, np.ndarray]
Concrete = dict[Any, type]


def pack(value: Any, arrays: Arrays, path: str) -> Any:
    """Return what JSON can hold. Each array moves to `arrays`, and leaves its name behind."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return path
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {name: pack(getattr(value, name), arrays, f"{path}/{name}") for name in names}
    if isinstance(value, tuple) and value and not isinstance(value[0], str):
        return [pack(item, arrays, f"{path}/{index}") for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def unpack(
    kind: Any, packed: Any, arrays: Arrays, concrete: Concrete, types_of: Callable[[str], Concrete]
) -> Any:
    """`concrete` gives the dataclass behind each protocol, or `types_of` in a record with a `family`."""
    kind = concrete.get(kind, kind)
    origin = get_origin(kind) or kind
    if origin in (UnionType, Union):
        (present,) = (option for option in get_args(kind) if option is not NoneType)
        return None if packed is None else unpack(present, packed, arrays, concrete, types_of)
    if kind in (Floats, Ints, Flags):
        return arrays[packed]
    if dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind)
        concrete = types_of(packed["family"]) if "family" in hints else concrete
        fields = {
            name: unpack(hint, packed[name], arrays, concrete, types_of) for name, hint in hints.items()
        }
        return origin(**fields)
    if kind == tuple[str, ...]:  # there may be a million ids
        return tuple(packed)
    if origin is tuple:
        return tuple(unpack(get_args(kind)[0], item, arrays, concrete, types_of) for item in packed)
    return packed
