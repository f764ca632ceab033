"""What a table holds, and what about it should change what its owner does next."""
