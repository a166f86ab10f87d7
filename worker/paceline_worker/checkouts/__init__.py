"""The code that is measured."""
