"""Log formats, to and from one columnar Capture."""

from canwarden.capture.frames import EXTENDED, US_PER_S, Capture, format_id
from canwarden.capture.reading import read, read_all
from canwarden.capture.writing import write

__all__ = ["EXTENDED", "US_PER_S", "Capture", "format_id", "read", "read_all", "write"]
