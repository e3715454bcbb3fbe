"""Pure functions and data types, with no database, socket or subprocess access."""
