"""The models that map features to the target, and their training."""
