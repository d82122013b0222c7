"""Scheduling shaped servers, and keeping their reservations true."""
