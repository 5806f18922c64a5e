"""Networks that give the points of one animal."""
