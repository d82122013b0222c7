"""Usage as hosts report it, as tenants see it, and as a closed month freezes it."""
