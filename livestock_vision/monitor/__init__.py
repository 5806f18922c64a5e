"""`monitor`: from cameras to a history, alerts and a page. It needs no torch."""
