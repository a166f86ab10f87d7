"""What only pages show: the answers of `analysis` filtered, sorted and arranged for a template. Nothing here writes."""
