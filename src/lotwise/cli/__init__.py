"""The command line: thin, over `lotwise.api`."""
