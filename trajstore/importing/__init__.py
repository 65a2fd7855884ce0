"""From files to stored trials: discovery, decoding, identity and the pipeline."""
