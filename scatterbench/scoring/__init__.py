"""From reconstructions to per-image scores, and from those to summaries."""
