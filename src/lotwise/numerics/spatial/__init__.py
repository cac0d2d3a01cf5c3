"""Regressions whose coefficients vary over the map. The methods are in docs/varying.md."""
