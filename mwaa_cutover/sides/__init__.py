"""The two sides of a migration, behind one interface."""
