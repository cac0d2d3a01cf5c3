"""The one path from a user's table to typed columns with roles, for sales and for properties."""
