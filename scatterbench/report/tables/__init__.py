"""The tables of a board, before they are written in any format."""
