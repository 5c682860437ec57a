"""What a plugin declares, and how plugins are found."""
