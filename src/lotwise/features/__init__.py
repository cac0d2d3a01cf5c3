"""From a checked table to the arrays that models take."""
