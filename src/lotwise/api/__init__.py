"""The public verbs. Each setting is a keyword named like its flag: `as_of` for `--as-of`."""
