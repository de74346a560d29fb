"""Compression formats, encoded and decoded on the device."""

from . import byte_offset

__all__ = ["byte_offset"]
