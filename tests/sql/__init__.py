"""Tests of `deferral.sql`."""
