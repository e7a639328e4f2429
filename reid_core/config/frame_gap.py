"""The default of `evaluate.min_frame_gap`, apart so that training can import it alone."""

DEFAULT_FRAME_GAP = 30
