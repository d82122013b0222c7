"""The timing defences that an instance can ask for."""
