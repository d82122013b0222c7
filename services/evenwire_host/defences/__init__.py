"""The timing defences that a host can enforce on its guests."""
