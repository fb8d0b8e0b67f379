"""The annotations, in a module for each ITT concept."""
