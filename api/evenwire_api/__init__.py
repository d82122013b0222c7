"""The REST API: routes, schemas and authentication."""
