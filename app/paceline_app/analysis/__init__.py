"""From stored runs to answers: comparisons, histories and trunk changes."""
