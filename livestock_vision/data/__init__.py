"""The dataset table, its splits, and the pictures that training draws from it."""
