"""Which sales and columns a model should not learn from, and which files it cannot learn from at all."""
