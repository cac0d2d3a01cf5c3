"""Who may ask, and how much. Answers hold sale prices."""

import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lotwise.core.settings import ServeSettings

OPEN_PATHS = ("/", "/page.js", "/health")
"""They say nothing about the model."""


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    settings: ServeSettings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        most, received = int(self.settings.max_body_mb * 2**20), 0
        too_large = f"The body is past the limit of {self.settings.max_body_mb:g} MB."

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > most:
                raise HTTPException(413, too_large)
            return message

        headers, token = Headers(scope=scope), self.settings.token
        offered = headers.get("authorization", "").encode("latin-1")
        # Without a token, a page elsewhere could point its own name at this machine and read the answers.
        if not token and not is_loopback(_host_name(headers.get("host", ""))):
            refusal = JSONResponse(
                {"detail": "Without a token, the Host must be localhost or a loopback address."}, 400
            )
        elif (
            token
            and scope["path"] not in OPEN_PATHS
            and not hmac.compare_digest(offered, f"Bearer {token}".encode())
        ):
            refusal = JSONResponse(
                {"detail": "Send the token, as `Authorization: Bearer TOKEN`."},
                401,
                {"WWW-Authenticate": "Bearer"},
            )
        elif (length := headers.get("content-length", "0")).isdecimal() and int(length) > most:
            refusal = JSONResponse({"detail": too_large}, 413)
        else:
            return await self.app(scope, limited, send)
        await refusal(scope, receive, send)


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
