"""The `serve` command."""

import os
import signal
import warnings
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from parakeet_cpp import _native
from parakeet_cpp.base.console import complain
from parakeet_cpp.base.extras import require
from parakeet_cpp.cli.common import model_options, search_options, take_model
from parakeet_cpp.errors import AudioWarning, HotwordWarning, OptionError
from parakeet_cpp.models.catalogue import repository_named
from parakeet_cpp.session.options import Options

_PORT = click.IntRange(0, 65535)
_AMOUNT = click.FloatRange(0, min_open=True)
_COUNT = click.IntRange(1)


@click.command(context_settings={"show_default": True})
@model_options
@search_options
@click.option("--host", default="127.0.0.1", help="Any but a loopback address needs a key, or --allow-no-key.")
@click.option("--port", type=_PORT, default=8000, help="0 takes a free one.")
@click.option("--api-key", envvar="PARAKEET_API_KEY", show_envvar=True, help="Other users can see a flag's value.")
@click.option("--allow-no-key", is_flag=True, help="Let anyone who can reach --host use the server.")
@click.option("--allow-host", multiple=True, help="A name under which a server without a key is called.")
@click.option("--wyoming", is_flag=True, help="Also speak Home Assistant's protocol.")
@click.option("--wyoming-host", default="127.0.0.1", help="The protocol has no keys.")
@click.option("--wyoming-port", type=_PORT, default=10300)
@click.option("--max-upload-mb", type=_AMOUNT, default=4000, help="The size of an upload.")
@click.option("--max-spool-mb", type=_AMOUNT, help="All uploads together.  [default: 8000, or --max-upload-mb if more]")
@click.option("--max-hours", type=_AMOUNT, default=24, help="The length of an upload's audio.")
@click.option("--max-requests", type=_COUNT, default=64, help="Those uploading, waiting or running.")
@click.option("--max-streams", type=_COUNT, default=8, help="Live sockets.")
@click.option("--idle-seconds", type=_AMOUNT, default=60, help="How long a silent client keeps its place.")
def serve(*, host: str, port: int, api_key: str | None, allow_no_key: bool, **flags: Any) -> None:
    """Serve transcription over the network.

    It offers OpenAI's transcription API, a socket for live audio, and a page that uses both.
    """
    require("serve", "fastapi", "python_multipart", "uvicorn", "websockets", "wyoming")
    from parakeet_cpp.serve.addresses import Address
    from parakeet_cpp.serve.guard import Access
    from parakeet_cpp.serve.limits import Limits, spool_to_disk
    from parakeet_cpp.serve.server import Server
    from parakeet_cpp.serve.service import Service

    _native.limit_malloc_arenas()  # Each upload is decoded on a thread of its own.
    access = Access(_checked_key(api_key), (host, *flags.pop("allow_host")))
    address = Address.of(host, port)
    if not (address.is_loopback or access.key or allow_no_key):
        raise OptionError(f"other machines can reach {host}: set PARAKEET_API_KEY, or pass --allow-no-key")
    wyoming_address = Address.of(flags.pop("wyoming_host"), flags.pop("wyoming_port"))
    limits = Limits(*(flags.pop(limit.name) for limit in fields(Limits)))
    with ExitStack() as stack:
        # The ports come first, because a model may take minutes to fetch.
        listener = stack.enter_context(address.listen())
        wyoming = stack.enter_context(wyoming_address.listen()) if flags.pop("wyoming") else None
        if wyoming and not wyoming_address.is_loopback:
            complain("warning", f"Wyoming has no keys: anyone who can reach {wyoming_address} can use the model")
        name, model = _public_name(flags["source"]), take_model(flags)
        server = Server(Service(model, name, Options(**flags), limits), access, wyoming)
        for category in (AudioWarning, HotwordWarning):  # From now on they go to the clients that cause them.
            warnings.simplefilter("ignore", category)
        # uvicorn sends itself the signal again once it has stopped, which would look like a failure.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        spool_to_disk()
        server.run([listener])


def _checked_key(key: str | None) -> str | None:
    if key is not None and not (key and key == key.strip() and key.isascii() and key.isprintable()):
        raise OptionError("the API key must be printable ASCII, not empty, and have no space at either end")
    return key


def _public_name(source: str) -> str:
    """Clients learn nothing of the server's folders."""
    path = Path(os.path.abspath(source))  # noqa: PTH100 (A link's target may have a hash for a name.)
    if not path.exists():
        return repository_named(source) or source
    return path.name if path.is_dir() else path.stem
