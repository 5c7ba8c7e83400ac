"""What training maximises: each objective gives gradients and takes steps."""
