"""The host agent: desired state in, usage out."""
