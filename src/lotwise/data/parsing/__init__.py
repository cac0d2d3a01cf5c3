"""Columns as text, numbers or dates, however they were written. Unreadable cells come out null."""
