"""Pages, plots and overlays."""
