"""The detectors that a user could build without canwarden: scikit-learn, exported by emlearn or m2cgen."""
