"""Infrastructure shared by schedulers and triggerers."""
