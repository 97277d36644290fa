"""Where the signals, counters, checksums and flags lie in a message's payload."""

from canwarden.fields.layout import Checksum, Counter, Field, Layout

__all__ = ["Checksum", "Counter", "Field", "Layout"]
