"""What the families that learn from one matrix of columns have in common."""
