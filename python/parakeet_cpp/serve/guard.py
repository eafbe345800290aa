"""Decides who may use the server, before any body is read."""

import hmac
import ipaddress
import re
from base64 import urlsafe_b64encode
from collections.abc import Collection
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from parakeet_cpp.serve.refusals import RefusalError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; media-src blob:; img-src data:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Cache-Control": "no-cache",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PUBLIC_PATHS = re.compile(r"/|/health|/page/.*")


@dataclass(frozen=True)
class Access:
    """The API key, and the names under which a server without one may be called."""

    key: str | None
    hosts: Collection[str]

    def check(self, scope: Scope) -> None:
        """Refuse a request or a socket that may not come in."""
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self.key and not self._is_ours(re.sub(r":\d+$", "", host).strip("[]")):
            message = f"without an API key, this server answers to the name '{host}' only if --allow-host gives it"
            raise RefusalError(HTTPStatus.FORBIDDEN, "unknown_host", message)
        if "origin" in headers and headers["origin"].lower() not in {f"http://{host}", f"https://{host}"}:
            raise RefusalError(HTTPStatus.FORBIDDEN, "foreign_origin", "pages of other origins cannot use this server")
        if self.key and not _PUBLIC_PATHS.fullmatch(scope["path"]) and not _has_key(scope, self.key.encode()):
            message = "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'"
            raise RefusalError(HTTPStatus.UNAUTHORIZED, "invalid_api_key", message)

    def _is_ours(self, name: str) -> bool:
        """Another site can point its own name at this machine, and so share our origin. An address it cannot."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in {"localhost", *map(str.lower, self.hosts)}
        return True


def _has_key(scope: Scope, key: bytes) -> bool:
    scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode("latin-1"), key):
        return True
    # A browser can give a socket no headers.
    protocol = b"key." + urlsafe_b64encode(key).rstrip(b"=")
    return any(hmac.compare_digest(name.encode(errors="replace"), protocol) for name in scope.get("subprotocols", ()))


def guarded(app: ASGIApp, access: Access) -> ASGIApp:
    """Put the checks before an application, and our headers on all its answers."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            access.check(scope)
        except RefusalError as refusal:
            await refusal.response()(scope, receive, send_with_headers)
        else:
            await app(scope, receive, send_with_headers)

    return guard
