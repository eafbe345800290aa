"""Failures as clients see them, in the shape of OpenAI's errors."""

import errno
import logging
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from parakeet_cpp.errors import AudioError, OptionError

_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.REQUEST_TIMEOUT: {"Connection": "close"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
}
_LONGEST_MESSAGE = 500  # Some messages quote the client.


class RefusalError(Exception):
    """A failure whose message may leave the server."""

    def __init__(self, status: HTTPStatus, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message[:_LONGEST_MESSAGE].encode(errors="replace").decode())
        self.status, self.code, self.param = status, code, param
        self.headers = dict(_HEADERS.get(status, {}))

    @property
    def is_ours(self) -> bool:
        """Whether the server is at fault."""
        return self.status >= HTTPStatus.INTERNAL_SERVER_ERROR

    def details(self) -> dict[str, Any]:
        """Return OpenAI's error object."""
        kind = "rate_limit_error" if self.status == HTTPStatus.TOO_MANY_REQUESTS else "invalid_request_error"
        kind = "server_error" if self.is_ours else kind
        return {"message": str(self), "type": kind, "param": self.param, "code": self.code}

    def event(self) -> dict[str, Any]:
        """Return the last message of a stream."""
        return {"type": "error", "error": self.details()}

    def response(self) -> JSONResponse:
        """Return the whole answer to a request."""
        return JSONResponse({"error": self.details()}, self.status, self.headers)


def invalid(message: str, param: str | None = None) -> RefusalError:
    """Refuse something that the client said."""
    return RefusalError(HTTPStatus.BAD_REQUEST, "invalid_value", message, param)


def refusal_of(error: Exception) -> RefusalError:
    """Explain any failure. What is not the client's doing goes to the log, because it may name our files."""
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return invalid(f"{first['loc'][0]}: {first['msg']}", str(first["loc"][0]))
    if isinstance(error, OptionError):
        return invalid(str(error))
    if isinstance(error, AudioError):
        return RefusalError(HTTPStatus.BAD_REQUEST, "invalid_audio", str(error))
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        refusal = RefusalError(status, status.name.lower(), error.detail)
        refusal.headers.update(error.headers or {})
        return refusal
    logging.getLogger("uvicorn.error").error("A request failed", exc_info=error)
    return _fault(error)


def _fault(error: Exception) -> RefusalError:
    if isinstance(error, MemoryError):
        return RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "out_of_memory", "the server is out of memory")
    if isinstance(error, OSError) and error.errno in {errno.ENOSPC, errno.EDQUOT}:
        return RefusalError(HTTPStatus.INSUFFICIENT_STORAGE, "out_of_space", "the server has no room for the upload")
    return RefusalError(HTTPStatus.INTERNAL_SERVER_ERROR, "internal_error", "the server failed; its log says why")
