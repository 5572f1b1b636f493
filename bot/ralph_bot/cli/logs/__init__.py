"""`ralph logs`: where a loop's attempts are read from, and how they are printed."""
