"""Paired data: the type, its storage, and readers for users' files."""
