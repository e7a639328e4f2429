"""Images, datasets and features."""
