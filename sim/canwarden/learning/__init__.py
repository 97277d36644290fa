"""Learning a model from recordings."""

from canwarden.learning.learn import learn

__all__ = ["learn"]
