"""The network of the guests that ask for one, and its filter."""
