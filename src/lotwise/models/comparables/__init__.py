"""Learned comparables, the default family. The method is in docs/method.md."""
