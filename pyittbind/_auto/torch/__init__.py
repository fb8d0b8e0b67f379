"""Finds PyTorch's steps, layers, batches and collectives in a program that has no annotations."""
