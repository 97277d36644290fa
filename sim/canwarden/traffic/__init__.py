"""Made and edited traffic: the built-in vehicle, attacks, benign variations and the timing of the bus."""
