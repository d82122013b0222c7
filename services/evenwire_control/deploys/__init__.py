"""The way from a new corpus to schedules in force."""
