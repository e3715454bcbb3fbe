"""Databases that release 0.1.0 (commit 04c40e2) wrote, and the tests that upgrade and resume them."""
