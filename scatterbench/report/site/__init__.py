"""The static site: pages that hold their own styles, script, charts and pictures."""
