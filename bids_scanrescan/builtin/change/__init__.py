"""How a person's anatomy differs from scan to scan, told apart from how the picture does."""
