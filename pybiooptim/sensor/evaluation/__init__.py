"""How far to trust a model: validation, intervals, scores and monitoring."""
