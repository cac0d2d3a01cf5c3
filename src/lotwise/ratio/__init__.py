"""How close values come to prices."""
