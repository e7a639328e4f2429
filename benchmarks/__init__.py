"""`make bench`: each kind of work beside the usual way of doing it."""
