"""Facts, then a decision, then the record, then its effects."""
