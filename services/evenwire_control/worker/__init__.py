"""The process that runs every feature's jobs and upkeep."""
