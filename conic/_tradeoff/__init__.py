"""What a missing head costs, estimated without training."""
