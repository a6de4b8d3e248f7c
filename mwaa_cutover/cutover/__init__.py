"""Moving a wave from one side to the other. docs/protocol.md describes the steps, and `batch.py` has them in order."""
