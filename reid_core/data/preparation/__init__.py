"""From a listed source to the prepared dataset: reading, splitting, checking, writing."""
