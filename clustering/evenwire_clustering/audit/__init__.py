"""The audit: what an observer could learn from recorded traffic, and from a site's pages."""
