"""The built-in cancel strategies. Each module is imported only when a URL names its engine."""
