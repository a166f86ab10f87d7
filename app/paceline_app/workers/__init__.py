"""Jobs that workers lease: what is to be measured, by whom, and what follows from the answers."""
