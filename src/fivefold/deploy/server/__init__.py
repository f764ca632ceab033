"""The HTTP server. Only `running` may be imported without the `serve` extra."""
