"""The engine's database access, as SQLAlchemy Core statements over `schema`."""
