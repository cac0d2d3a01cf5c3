"""Running the service, and picking up a replaced model file."""

import os
import re
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import Receive, Scope, Send

from lotwise.core.errors import LotwiseError, LotwiseWarning
from lotwise.core.progress import logger
from lotwise.core.settings import ServeSettings
from lotwise.service.guard import Guard, is_loopback
from lotwise.service.routes import app_for
from lotwise.valuation.valuer import load

POLL_SECONDS = 0.5


class Service:
    """An ASGI app. A request is answered wholly by the model that was current when it came."""

    def __init__(self, path: Path, settings: ServeSettings) -> None:
        self.path, self.settings = path, settings
        self.seen = self._stamp()
        self.app = self._loaded()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)

    def refresh(self) -> None:
        if (stamp := self._stamp()) != self.seen:
            self.seen = stamp
            try:
                self.app = self._loaded()
                logger.warning(f"Now serving the new {self.path}.")
            except Exception as error:  # whatever is wrong with the new file, the old model still works
                logger.warning(f"Still serving the earlier model. {error}")

    def _loaded(self) -> Guard:
        valuer = load(self.path)
        valuer.warm_up()
        return Guard(app_for(valuer, self.settings), self.settings)

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def listening(path: Path, settings: ServeSettings) -> Iterator[tuple[Any, socket.socket]]:
    """A server that is ready to run on its socket, while the model file is watched."""
    if settings.token is not None and not re.fullmatch(r"[!-~]{16,}", settings.token):
        raise LotwiseError("The token needs at least 16 characters, all plain and none a space.")
    if not settings.token and not is_loopback(settings.host):
        raise LotwiseError(
            f"Comparables are sale prices, so serving on {settings.host} needs a token. "
            "Set LOTWISE_TOKEN to a secret of at least 16 characters."
        )
    service, stopped = Service(path, settings), threading.Event()
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        door = socket.create_server((settings.host, settings.port), family=family, backlog=512)
    except OSError as error:
        raise LotwiseError(
            f"Cannot listen on {settings.host} port {settings.port}: {os.strerror(abs(error.errno or 0))}. "
            "Change --port or --host."
        ) from error
    door.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def watch() -> None:
        while not stopped.wait(POLL_SECONDS):
            service.refresh()

    threading.Thread(target=watch, daemon=True).start()
    config = uvicorn.Config(service, lifespan="off", ws="none", log_level="warning", server_header=False)
    # Each value's status says what the warnings would, and to the client.
    with door, warnings.catch_warnings(action="ignore", category=LotwiseWarning):
        try:
            yield uvicorn.Server(config), door
        finally:
            stopped.set()


def run(path: Path, settings: ServeSettings) -> None:
    with listening(path, settings) as (server, door):
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        logger.warning(f"Serving {path} at http://{host}:{door.getsockname()[1]}/ until you press Ctrl+C.")
        server.run([door])
