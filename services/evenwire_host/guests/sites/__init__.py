"""Published sites: their releases on disk, and the confined web server that serves them."""
