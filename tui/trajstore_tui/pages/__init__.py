"""What the detail pane and the pagers say. Pages read blobs, so they are built off the UI thread."""
