"""The main screen and its widgets. Each widget owns its state, and tells the screen of changes by messages."""
