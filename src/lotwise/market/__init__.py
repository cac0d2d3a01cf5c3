"""How prices move over time."""
