"""What a log holds: its IDs and their rhythm, the bus's load and gaps, and how easy its attacks are."""

from canwarden.inspection.summary import LogSummary, Summary, summarise

__all__ = ["LogSummary", "Summary", "summarise"]
