"""The detector in plain Python integers. The C must match it bit for bit on every frame.

It has no tables or generated code, and shares only the model's records with the product.
"""

from host_tests.reference.detector import Reference

__all__ = ["Reference"]
