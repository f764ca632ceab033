"""After training: the store of versions, the server and the monitor."""
