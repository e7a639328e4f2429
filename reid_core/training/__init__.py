"""The resumable training loop and its parts."""
