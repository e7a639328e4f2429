"""The re-identification library: data, models, training, retrieval and scores."""
