"""Label and table formats."""
