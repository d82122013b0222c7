"""Jobs that measure and change nothing: plans, comparisons, profiles and audits."""
