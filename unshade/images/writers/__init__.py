"""One `Encoder` per output format."""
