"""Planning: from a scenario to a design. It trains, allocates links, bits and gains, and fits the combiners."""
