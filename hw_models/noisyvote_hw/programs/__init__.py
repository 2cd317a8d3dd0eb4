"""Programs: what a node runs, apart from the memory that holds it. Each family of models has a folder here."""
