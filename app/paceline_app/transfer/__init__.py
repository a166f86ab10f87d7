"""Moving a whole project out of a service, and into another. store/records.py defines the lines of the file."""
