"""The likelihood of strain: dense, and fast in either domain."""
