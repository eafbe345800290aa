"""Starts the real `serve` command, or its server in this process, on free loopback ports."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import httpx

from parakeet_cpp.serve.addresses import Address
from parakeet_cpp.serve.guard import Access
from parakeet_cpp.serve.limits import Limits
from parakeet_cpp.serve.server import Server
from parakeet_cpp.serve.service import Service
from parakeet_cpp.session.options import Options

PATH = "/v1/audio/transcriptions"
FORM = {"Content-Type": "multipart/form-data; boundary=x"}


@dataclass
class Served:
    process: subprocess.Popen
    log_path: Path

    @property
    def log(self):
        """All that the server has printed."""
        return self.log_path.read_text(encoding="utf-8")

    @property
    def port(self):
        return int(re.search(r"on http://\S+:(\d+)", self.log)[1])

    @property
    def wyoming_port(self):
        return int(re.search(r"on tcp://\S+:(\d+)", self.log)[1])

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def socket_url(self):
        return f"ws://127.0.0.1:{self.port}/v1/audio/stream"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def serving(source, *flags, key=None, **variables):
    """Yield a server of the model `source` once it answers. `flags` are more of the command's."""
    command = [sys.executable, "-m", "parakeet_cpp", "serve", "-m", source, "--device", "cpu", "--threads", 2]
    command += ["--port", 0, "--wyoming-port", 0, *flags]
    environment = {**os.environ, "PARAKEET_API_KEY": key or "", **variables}
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        served = Served(process, Path(log.name))
        try:
            wait_until(lambda: re.search(r"on http://.*\n", served.log) or process.poll() is not None, 600)
            assert process.poll() is None, served.log
            yield served
        finally:
            process.kill()
            process.wait()


def body_of(audio, *, stream=False):
    field = b'--x\r\nContent-Disposition: form-data; name="stream"\r\n\r\n%b\r\n' % str(stream).encode()
    return field + b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n%b\r\n--x--\r\n' % audio


@contextmanager
def running(model, key=None, hosts=(), **limits):
    """A server in this process, whose state a test can see."""
    usual = {"max_upload_mb": 100, "max_hours": 1e6, "max_requests": 8, "max_streams": 1, "idle_seconds": 60}
    service = Service(model, "tiny", Options(), Limits(**usual | limits))
    server = Server(service, Access(key, hosts), None)
    with Address("127.0.0.1", 0).listen() as listener:
        service.port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{service.port}", timeout=60, verify=False) as service.http:  # noqa: S501
                yield service
        finally:
            server.should_exit = True
            thread.join(60)
    assert not thread.is_alive()


def begin(port, length, **headers):
    """Send a request's headers and none of its body."""
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", PATH, headers={**FORM, "Content-Length": length, **headers})
    return closing(connection)
