"""From a command's text to its effects. Nothing is executed."""
