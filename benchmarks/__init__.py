"""Measurements of Paceline itself. They print figures and assert nothing about time."""
