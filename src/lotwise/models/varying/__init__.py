"""The families whose coefficients vary over the map."""
