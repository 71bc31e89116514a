"""A chain on this machine with a test token, for trying a purchase and for the tests."""
