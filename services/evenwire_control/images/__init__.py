"""The images that hosts offer, and the grants that let tenants run them."""
