"""A fitted model with its ranges and checks, and the file that holds it."""
