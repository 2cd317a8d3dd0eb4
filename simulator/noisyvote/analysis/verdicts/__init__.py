"""Whether a requirement passes, fails or is undecided, and what would decide it."""
