"""Spreads jobs over a Ray cluster."""
