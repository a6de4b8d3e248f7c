"""What the commands keep in the transfer bucket: the journal and the lock."""
