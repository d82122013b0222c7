"""What a tenant serves: corpora, their clusterings and their schedule sets."""
