"""The control plane: database, jobs, placement, rollout and billing."""
