"""The HTML report: numbers, charts and templates, each apart."""
