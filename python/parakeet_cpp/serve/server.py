"""Starts and stops the listeners."""

import asyncio
import socket
import sys

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from parakeet_cpp.serve.addresses import Address
from parakeet_cpp.serve.app import application
from parakeet_cpp.serve.guard import Access
from parakeet_cpp.serve.home_assistant import Connection
from parakeet_cpp.serve.idle import Idlers, drop_idlers
from parakeet_cpp.serve.limits import LARGEST_MESSAGE
from parakeet_cpp.serve.service import Service

_POLL_SECONDS = 0.05


class Server(uvicorn.Server):
    """uvicorn, with Wyoming beside it on the same loop. `run` takes the socket for HTTP."""

    def __init__(self, service: Service, access: Access, wyoming: socket.socket | None) -> None:
        config = uvicorn.Config(
            application(service, access),
            http=H11Protocol,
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
        self._wyoming_connections: dict[asyncio.Task[None], Connection] = {}

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Start to accept, and say where."""
        await super().startup(sockets)
        self._dropping = asyncio.create_task(drop_idlers(self._idlers, self._service.limits.idle_seconds))
        if self._wyoming_socket:
            wyoming = await asyncio.start_server(self._connect, sock=self._wyoming_socket, limit=LARGEST_MESSAGE)
            self.servers.append(wyoming)
            sys.stderr.write(f"Wyoming on tcp://{Address(*self._wyoming_socket.getsockname()[:2])}\n")
        for listener in sockets or ():
            sys.stderr.write(f"Serving {self._service.name} on http://{Address(*listener.getsockname()[:2])}\n")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Let streams send their last words and Wyoming its answers. uvicorn would wait only for requests."""
        for server in self.servers:
            server.close()
        self._service.stop()
        protocols = self.server_state.connections
        while (protocols or self._wyoming_connections) and not self.force_exit:
            for protocol in protocols:
                is_stream = not isinstance(protocol, H11Protocol) and self._service.streams.taken
                if not (is_stream or protocol.transport.is_closing()):
                    protocol.shutdown()  # It admits no further request.
            await asyncio.sleep(_POLL_SECONDS)
        for connection in (*protocols, *self._wyoming_connections.values()):  # After a second Ctrl-C.
            connection.transport.abort()
        await super().shutdown(sockets)

    def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = Connection(self._service, reader, writer)
        task = asyncio.create_task(connection.serve())
        self._wyoming_connections[task] = connection
        task.add_done_callback(self._wyoming_connections.pop)

    def _idlers(self) -> Idlers:
        idlers: dict[asyncio.WriteTransport, object] = {
            connection.transport: connection.request_count
            for connection in self._wyoming_connections.values()
            if not connection.is_busy
        }
        for protocol in self.server_state.connections:
            if protocol.transport.is_closing():
                idlers[protocol.transport] = None
            elif isinstance(protocol, H11Protocol) and (not protocol.cycle or protocol.cycle.response_complete):
                idlers[protocol.transport] = protocol.cycle
        return idlers
