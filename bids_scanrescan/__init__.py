"""Scan-rescan reliability of subcortical volumes."""

__version__ = "0.3.0"
