"""What every other package shares: errors, roles, settings, threads and saved state."""
