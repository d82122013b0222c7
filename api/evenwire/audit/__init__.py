"""The live audit: a tenant's own objects, fetched both ways while an observer records the wire."""
