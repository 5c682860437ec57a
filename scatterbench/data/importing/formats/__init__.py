"""A reader for each kind of file. Each gives frames as stored: H×W, or H×W×C with their colours."""
