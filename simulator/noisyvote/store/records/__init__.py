"""The records that a run stores, which analysis and reports read without importing the engine."""
