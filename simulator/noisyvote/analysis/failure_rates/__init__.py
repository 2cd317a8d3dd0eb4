"""Failure rates in FIT: each fault site's from its injections, and their sum."""
