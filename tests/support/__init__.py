"""Test infrastructure: temporary servers, service processes, an event log and condition polling."""
