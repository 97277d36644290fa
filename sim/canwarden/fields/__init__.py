"""Where the signals, counters, checksums and flags lie in a message's payload."""

from canwarden.fields.finder import find_layouts
from canwarden.fields.layout import Checksum, Counter, Field, Layout

__all__ = ["Checksum", "Counter", "Field", "Layout", "find_layouts"]
