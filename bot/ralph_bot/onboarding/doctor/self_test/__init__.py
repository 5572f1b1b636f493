"""`ralph doctor --live` runs the installed workflow once with no model. The two jobs import their parts from here."""
