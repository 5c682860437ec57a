"""The site. `pages.py` writes it, from what `content.py` holds and the templates beside it."""
