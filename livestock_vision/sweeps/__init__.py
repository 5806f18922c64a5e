"""`sweep`: many recipes on one split, and which is best."""
