"""What Ralph prints about loops in a terminal, as text and as JSON."""
