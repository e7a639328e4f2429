"""What all stages share: their declared inputs, atomic outputs and exit status."""
