"""What the package does unasked, once the program uses another library such as PyTorch."""
