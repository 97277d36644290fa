"""Log formats, to and from one columnar Capture."""

from canwarden.capture.frames import EXTENDED, US_PER_S, Capture, format_id

__all__ = ["EXTENDED", "US_PER_S", "Capture", "format_id"]
