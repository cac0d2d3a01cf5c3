"""The HTTP service and its web page: thin, over a `Valuer`."""

import os
from pathlib import Path
from typing import Any

from lotwise.core.extras import optional
from lotwise.core.files import PathLike
from lotwise.core.settings import ServeSettings, checked


def serve(model: PathLike, **settings: Any) -> None:
    """Serve a model file until interrupted. The token is `token`, or else LOTWISE_TOKEN."""
    chosen = checked(ServeSettings, {"token": os.environ.get("LOTWISE_TOKEN") or None} | settings)
    for library in ("fastapi", "uvicorn"):
        optional(library, "serve", "Serving")
    from lotwise.service.serving import run

    run(Path(model), chosen)
