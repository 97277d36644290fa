"""Learn a CAN intrusion detector from a log, and run it on the host or as Cortex-M3 firmware."""

import lazy_loader

# The names are in __init__.pyi. They load on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
