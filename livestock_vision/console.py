"""The terminal that progress and notes go to."""

from rich.console import Console

# File and class names are the user's text, so none of it is read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
