"""The compiled searches that both documents and videos use."""
