"""Judging a detector: splits by recording, metrics, and the whole study."""
