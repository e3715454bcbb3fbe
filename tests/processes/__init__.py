"""Tests of the engine with real processes, signals and database faults."""
