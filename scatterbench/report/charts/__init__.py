"""Charts for the site and for papers.

`content.py` says what each chart shows, and `rendering.py` turns one into SVG, PDF or PNG. Only
`canvas.py` and the modules that draw on it import matplotlib, and only `rendering.py` loads them.
"""
