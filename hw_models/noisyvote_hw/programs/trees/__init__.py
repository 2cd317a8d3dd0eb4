"""Decision trees as a program: one word for each vertex, and a walk that adds up the leaves."""
