"""Starts and stops the listeners."""

import asyncio
import socket
import sys

import uvicorn

from parakeet_cpp.serve.addresses import Address
from parakeet_cpp.serve.app import application
from parakeet_cpp.serve.guard import Access
from parakeet_cpp.serve.home_assistant import Connection
from parakeet_cpp.serve.limits import LARGEST_MESSAGE
from parakeet_cpp.serve.service import Service

_POLL_SECONDS = 0.05


class Server(uvicorn.Server):
    """uvicorn, with Wyoming beside it on the same loop. `run` takes the socket for HTTP."""

    def __init__(self, service: Service, access: Access, wyoming: socket.socket | None) -> None:
        config = uvicorn.Config(
            application(service, access),
            interface="asgi3",
            lifespan="off",
            log_level="warning",
            server_header=False,
            ws="websockets-sansio",
            ws_max_size=LARGEST_MESSAGE,
            ws_per_message_deflate=False,  # Samples hardly shrink, and a small message could unpack to a large one.
            ws_ping_interval=None,  # The answer would wait behind the audio of a client that is being held back.
        )
        super().__init__(config)
        self._service, self._wyoming_socket = service, wyoming
        self._wyoming_connections: set[asyncio.Task[None]] = set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Start to accept, and say where."""
        await super().startup(sockets)
        if self._wyoming_socket:
            wyoming = await asyncio.start_server(self._connect, sock=self._wyoming_socket, limit=LARGEST_MESSAGE)
            self.servers.append(wyoming)
            sys.stderr.write(f"Wyoming on tcp://{Address(*self._wyoming_socket.getsockname()[:2])}\n")
        for listener in sockets or ():
            sys.stderr.write(f"Serving {self._service.name} on http://{Address(*listener.getsockname()[:2])}\n")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Let streams send their last words and Wyoming its answers. uvicorn waits only for requests."""
        for server in self.servers:
            server.close()
        self._service.stop()
        while (self._service.streams.taken or self._wyoming_connections) and not self.force_exit:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        await super().shutdown(sockets)

    def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(Connection(self._service, reader, writer).serve())
        self._wyoming_connections.add(task)
        task.add_done_callback(self._wyoming_connections.discard)
