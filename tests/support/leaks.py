"""How sure an audit must be before a test takes its finding for a leak."""

SURELY_A_LEAK = 0.001
"""One sound audit in a hundred reaches the product's verdict of a leak, and one in a thousand
reaches this p-value."""
