"""Neural networks: reading or training them, quantising them, and turning them into programs."""
