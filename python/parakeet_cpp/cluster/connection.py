"""Joins a Ray cluster for `transcribe --ray`, and sizes the workers."""

import logging
import os
import socket
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from urllib.parse import urlsplit

from parakeet_cpp import Model, __version__, _native
from parakeet_cpp.base import extras
from parakeet_cpp.cluster.worker import Setup
from parakeet_cpp.errors import MissingExtraError, OptionError
from parakeet_cpp.jobs.planning import Job
from parakeet_cpp.model import device_in_force
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.records import Result

_CONNECT_SECONDS = 5
# By default, Ray tries for many minutes at a port where something else answers.
_IMPATIENCE = {"RAY_NUM_REDIS_GET_RETRIES": "1", "RAY_py_gcs_connect_timeout_s": str(_CONNECT_SECONDS)}


@dataclass(frozen=True)
class Cluster:
    """A connection, and the flags for the workers' models."""

    quant: str | None
    device: str
    threads: int | None

    def run(self, model: Model, options: Options, jobs: list[Job]) -> Generator[tuple[Job, Iterator[Result]]]:
        """Do what `runner.run` does, on the workers. Jobs that have outputs come as they finish."""
        from parakeet_cpp.cluster.dispatch import Dispatcher

        options.session(model.engine)  # Gives the errors and warnings of the options once, here.
        device = device_in_force(self.device)
        needs = {"CPU": self._threads_for(len(jobs))}
        if device.partition(":")[0] == "cuda":
            device, needs["GPU"] = "cuda", 1  # Ray shows each worker a GPU of its own.
        elif device == "auto":
            device = "cpu"  # Workers must not crowd onto a GPU that Ray did not give them.
        arguments = model.source, self.quant, device, needs["CPU"]
        setup = Setup(__version__, arguments, options, options.context())
        return Dispatcher(model, setup, needs, jobs).results()

    def _threads_for(self, jobs: int) -> int:
        """One thread a worker gets most out of a CPU. More are for when there are too few files to go round."""
        from parakeet_cpp.cluster.dispatch import machines

        sizes = [int(machine["CPU"]) for machine in machines() if machine.get("CPU", 0) >= 1]
        if not self.threads:
            return max(1, min(sum(sizes) // max(1, jobs), min(sizes, default=1), _native.MOST_DEFAULT_THREADS))
        if sizes and self.threads > max(sizes):
            raise OptionError(f"--threads is {self.threads}, but the cluster's largest machine has {max(sizes)} CPUs")
        return self.threads


@contextmanager
def connect(address: str, quant: str | None, device: str, threads: int | None) -> Iterator[Cluster]:
    """Join the cluster at `HOST:PORT` or `auto`. Leaving stops this command's workers."""
    for name, value in _IMPATIENCE.items():
        os.environ.setdefault(name, value)
    if sys.version_info >= (3, 15) and not find_spec("ray"):
        raise MissingExtraError(
            "--ray needs Ray, which has no build for Python 3.15 yet; use Python 3.14, with the extra 'ray'"
        )
    extras.require("ray", "ray")
    import ray
    from ray.exceptions import RayError

    try:
        if address != "auto":
            socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, RayError) as error:
        cause = str(getattr(error, "strerror", None) or error.__cause__ or error).strip().partition("\n")[0]
        raise OptionError(
            f"cannot join a Ray cluster at {address}: {cause.partition('. ')[0].rstrip('.')}. "
            "It must be running, with this machine in it (`ray start`)"
        ) from error
    try:
        yield Cluster(quant, device, threads)
    finally:
        ray.shutdown()


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and parts.hostname and parts.port:
            return parts.hostname.encode("idna").decode(), parts.port
    except ValueError:
        pass
    raise OptionError(f"--ray is '{address}', but takes the HOST:PORT that `ray start --head` prints, or auto")
