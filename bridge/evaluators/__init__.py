"""Users' own programs as likelihoods: translated to a graph, or called in their host."""
