"""`explain`: the comparables behind one value."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from lotwise.api.steps import opened, write_page
from lotwise.core.errors import LotwiseError
from lotwise.core.files import PathLike, check_output
from lotwise.data.reading.sources import Source, input_files
from lotwise.valuation.explanation import Explanation
from lotwise.valuation.valuer import Valuer


def explain(
    model: Valuer | PathLike,
    properties: Source,
    property: object = None,
    out: PathLike | None = None,
    **settings: Any,
) -> Explanation:
    """Explain the value of the property with this id or row number. `out` is a .html or .json file."""
    if out is not None:
        if Path(out).suffix.lower() not in (".html", ".json"):
            raise LotwiseError(f"Cannot write {out}: end the name with .html or .json.")
        check_output(out, model, *input_files(properties))
    valuer = opened(model)
    found = valuer.explain(properties, property, **settings)
    if out is not None and Path(out).suffix.lower() == ".json":
        write_page(json.dumps(found.to_dict(), indent=2), out)
    elif out is not None:
        from lotwise.report.valuation import valuation_page

        write_page(valuation_page(valuer, found), out)
    return found
