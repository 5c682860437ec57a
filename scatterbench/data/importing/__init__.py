"""From a lab's files to frames: finding, decoding, pairing, scaling and splitting them."""
