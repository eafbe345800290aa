"""Starts the real `serve` command on free loopback ports."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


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
def serving(source, *flags, key=None):
    """Yield a server of the model `source` once it answers. `flags` are more of the command's."""
    command = [sys.executable, "-m", "parakeet_cpp", "serve", "-m", source, "--device", "cpu", "--threads", 2]
    command += ["--port", 0, "--wyoming-port", 0, *flags]
    environment = {**os.environ, "PARAKEET_API_KEY": key or ""}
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
