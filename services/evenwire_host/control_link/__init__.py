"""Everything that the agent says to the control plane, or fetches from it."""
