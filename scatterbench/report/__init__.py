"""Ranked boards as tables, charts, figures for a paper, and a site."""
