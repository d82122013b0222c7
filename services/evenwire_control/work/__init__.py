"""What workers do. Only they load this package, and with it the clustering library."""
