"""`evenwire demo`: the real programs, as separate processes on loopback."""
