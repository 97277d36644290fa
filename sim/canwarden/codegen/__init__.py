"""From a model to C, and from C to the host library or the firmware."""
