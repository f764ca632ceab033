"""Who may ask. With a token, whoever sends it; without, only this machine, and no web page from elsewhere."""

import base64
import hashlib
import hmac
import ipaddress
import re
from functools import lru_cache

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

HEALTH_ROUTES = ("/health", "/v2/health/live", "/v2/health/ready")

_HOST = re.compile(rb"(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]+))(?::[0-9]*)?")


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._digest = app, token and hashlib.sha256(token.encode(errors="surrogateescape")).digest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"localhost").lower()
        if self._digest:
            scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
            if scope["path"] in HEALTH_ROUTES:
                return None
            if not self._is_the_token(scheme.lower(), credentials.strip()):
                message = "this server needs its token; send the header Authorization: Bearer TOKEN"
                return JSONResponse({"error": message}, 401, {"WWW-Authenticate": 'Basic realm="fivefold", Bearer'})
            if scheme.lower() == b"bearer":  # unlike a password, no browser adds it unasked
                return None
        elif not _is_this_machine(host):  # as when a web page's own name is made to point here
            return JSONResponse({"error": "the Host header is foreign; use 127.0.0.1, or set FIVEFOLD_TOKEN"}, 403)
        if b"origin" in headers and headers[b"origin"].lower() not in (b"http://" + host, b"https://" + host):
            return JSONResponse({"error": "the Origin header is foreign; pages from elsewhere may not ask"}, 403)
        return None

    def _is_the_token(self, scheme: bytes, credentials: bytes) -> bool:
        """A browser sends it as the password. Digests are compared, so that not even its length shows in the time."""
        if scheme == b"basic":
            try:
                credentials = base64.b64decode(credentials).partition(b":")[2]
            except ValueError:
                return False
        elif scheme != b"bearer":
            return False
        return hmac.compare_digest(hashlib.sha256(credentials).digest(), self._digest or b"")


@lru_cache(maxsize=16)
def _is_this_machine(host: bytes) -> bool:
    if not (found := _HOST.fullmatch(host)):
        return False
    try:
        return found[2] == b"localhost" or ipaddress.ip_address((found[1] or found[2]).decode()).is_loopback
    except ValueError:
        return False
