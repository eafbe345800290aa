"""The thin layer on the engine's session."""
