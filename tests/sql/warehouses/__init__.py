"""The warehouses that the tests query: real servers where they can run locally, and otherwise fakes."""
