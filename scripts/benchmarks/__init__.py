"""The parts of `scripts/benchmark`. Each yields its rows of the table in docs/performance.md."""
