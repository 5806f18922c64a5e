"""Run a saved model over images and video, without torch."""
