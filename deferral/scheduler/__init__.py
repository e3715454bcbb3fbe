"""The scheduler, which dispatches steps to slots and stores their outcomes."""
