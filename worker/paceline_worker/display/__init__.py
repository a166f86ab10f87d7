"""What commands print: comparisons, tables of results, profiles and progress."""
