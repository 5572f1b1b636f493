"""`ralph prd` turns an idea into a product requirements document."""
