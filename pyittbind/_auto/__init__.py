"""What is recorded without annotations, and what the package does once PyTorch is imported."""
