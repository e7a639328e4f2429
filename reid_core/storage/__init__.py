"""How results are written, identified and versioned on disk."""
