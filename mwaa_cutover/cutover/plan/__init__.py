"""What a move would do, and what stands in its way."""
