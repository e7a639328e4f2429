"""Match or unknown: how often strangers reach a similarity. Never imports torch."""
