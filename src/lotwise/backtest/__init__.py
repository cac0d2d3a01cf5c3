"""Valuing sales that the model has not seen."""
