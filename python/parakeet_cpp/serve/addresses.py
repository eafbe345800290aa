"""Where the server listens."""

import ipaddress
import socket
from typing import NamedTuple

from parakeet_cpp.errors import OptionError


class Address(NamedTuple):
    """A host that has been looked up, so that the address that is judged is the one that is opened."""

    host: str
    port: int

    @classmethod
    def of(cls, name: str, port: int) -> Address:
        """Look a name up. Of several addresses, IPv4's comes first."""
        try:
            found = socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise OptionError(f"cannot listen on '{name}': {error}") from error
        return cls(str(min(found, key=lambda entry: entry[0])[4][0]), port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can reach it."""
        return ipaddress.ip_address(self.host).is_loopback

    def listen(self) -> socket.socket:
        """Open it. Port 0 takes a free one."""
        try:
            listener = socket.create_server(self, family=socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        except OSError as error:
            raise OptionError(f"cannot listen on {self}: {str(error.strerror).partition(' (')[0]}") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
        return listener
