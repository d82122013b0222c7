"""What every part of the agent shares: options, messages, files, threads and child programs."""
