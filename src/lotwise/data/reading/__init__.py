"""Files and frames as one table. Text stays text here; `parsing` gives it types."""
