"""The network, its backbones and its stored form."""
