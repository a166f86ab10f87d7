"""What static/charts.js draws with plotly. All wording and scaling is settled here; the script only adds the look."""
