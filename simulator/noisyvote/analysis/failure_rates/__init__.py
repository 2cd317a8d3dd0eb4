"""Failure rates in FIT: of the memory and the logic from injection, of devices under a beam, and their sum."""
