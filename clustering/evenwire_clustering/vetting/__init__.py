"""Whether a listing describes the site that it is about to shape."""
