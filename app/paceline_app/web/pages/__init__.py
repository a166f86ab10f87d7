"""One module for each subject of the dashboard. Handlers only gather and render."""
