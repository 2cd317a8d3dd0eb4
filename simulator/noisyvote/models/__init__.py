"""The models on the nodes. `base.py` and `ensemble.py` are the interface, and each family has a folder."""
