"""The metrics of one point, estimated from its trials, and their comparison with each other and with theory."""
