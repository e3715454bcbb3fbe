"""Health, metrics and task diagnosis, read from the database for the command line and the web API."""
