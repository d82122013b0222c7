"""One module for each group of routes. A route names its roles, and calls one domain function."""
