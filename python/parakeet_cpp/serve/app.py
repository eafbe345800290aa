"""The routes."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, WebSocket
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from parakeet_cpp.serve.guard import Access, guarded
from parakeet_cpp.serve.live import converse
from parakeet_cpp.serve.refusals import refusal_of
from parakeet_cpp.serve.service import Service
from parakeet_cpp.serve.transcriptions import Transcriptions

_PAGE = Path(__file__).with_name("page")
# Stated here, because Windows takes them from its registry, where scripts are often plain text.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}


def application(service: Service, access: Access) -> ASGIApp:
    """Build it. It has no pages of API documentation, which would load scripts from other sites."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    model = {
        "id": service.name,
        "object": "model",
        "created": int(service.model.path.stat().st_mtime),
        "owned_by": "parakeet-cpp",
        "languages": service.model.languages,
    }

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return refusal_of(error).response()

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [model]}

    @app.get("/v1/models/{_name:path}")
    async def any_model(_name: str) -> dict[str, Any]:
        return model

    @app.websocket("/v1/audio/stream")
    async def stream(socket: WebSocket) -> None:
        await converse(service, socket)

    @app.get("/")
    async def index() -> Response:
        return await asset("index.html")

    @app.get("/page/{name}")
    async def asset(name: str) -> Response:
        for path in _PAGE.glob("*"):
            if path.name == name and path.suffix in _MEDIA_TYPES:
                return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])
        raise HTTPException(404)

    app.router.routes.append(Route("/v1/audio/transcriptions", Transcriptions(service), methods=["POST"]))
    return guarded(app, access)
