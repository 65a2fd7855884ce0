"""The read model: trials, steps and calls, as the commands, the exports, the UI and `trajstore.read` see them."""
