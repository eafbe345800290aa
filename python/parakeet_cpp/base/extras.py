"""Optional dependencies."""

from importlib import import_module

from parakeet_cpp.errors import MissingExtraError


def require(extra: str, *modules: str) -> None:
    """Import the modules that an extra brings, or say how to install it."""
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            raise MissingExtraError(f"{error}; run: pip install 'parakeet-cpp[{extra}]'") from error
