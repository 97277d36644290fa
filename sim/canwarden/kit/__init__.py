"""Flashing a kit, and talking to it. Nothing here knows whether the kit is real or emulated."""
