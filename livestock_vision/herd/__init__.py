"""From predictions to measurements."""
