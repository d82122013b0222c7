"""Deterministic guests behind `hygate`: in a mitigation domain, or as median-timed replicas."""
