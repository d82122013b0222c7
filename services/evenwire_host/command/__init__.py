"""`evenwire host`. It needs only Typer and httpx, so a host installs no part of the API."""
