"""Child processes and inter-process communication. This package does not depend on the task model."""
