"""Videos: titles, the search for their clusters, and the shapes of their segments."""
