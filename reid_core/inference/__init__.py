"""Using a trained model: embed, search and export."""
