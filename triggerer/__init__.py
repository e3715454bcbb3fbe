"""The triggerer: it runs waits and enforces their deadlines."""
