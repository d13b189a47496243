"""What several corpora have in common, since none may import another."""
