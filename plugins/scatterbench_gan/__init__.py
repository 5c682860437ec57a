"""What Pix2Pix and CycleGAN share. It offers no method of its own."""
