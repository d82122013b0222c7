"""HyPace, and what it is given: schedule databases, client keys and rings. Also its meters."""
