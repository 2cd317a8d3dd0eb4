"""What is read across the points of a sweep: curves, costs, savings and Pareto fronts."""
