"""Measuring two versions of a program in turn: `checkouts` prepares the sides, and `measure` compares them."""
