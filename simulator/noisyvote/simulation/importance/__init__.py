"""Setting up importance sampling for one trial: the rows are ranked, and a pilot run adapts the proposals."""
