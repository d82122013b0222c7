"""The preflight: whether a host is fit to shape, and how to fix it if not. It changes nothing."""
