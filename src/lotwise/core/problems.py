"""What is wrong with an input, or worth knowing about it. Problems are gathered, so one run lists all."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from lotwise.core.errors import LotwiseError, LotwiseWarning, TooFewSalesError

Level = Literal["stop", "warning", "note"]


@dataclass(frozen=True)
class Problem:
    level: Level
    kind: str
    message: str
    column: str | None = None


def gravest_first(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(dict.fromkeys(problems), key=lambda problem: get_args(Level).index(problem.level)))


def act_on(problems: Sequence[Problem]) -> None:
    """Raise if any is a stop, with the warnings too, as they may explain it. Otherwise just warn."""
    grave = [problem for problem in gravest_first(problems) if problem.level != "note"]
    if grave and grave[0].level == "stop":
        kind = (
            TooFewSalesError if all(p.kind == "too few" or p.level != "stop" for p in grave) else LotwiseError
        )
        raise kind("\n".join(problem.message for problem in grave))
    for problem in grave:
        warnings.warn(problem.message, LotwiseWarning, stacklevel=4)
