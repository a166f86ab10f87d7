"""How often `paceline ab` names the function in which a regression was planted, and how long that takes."""
