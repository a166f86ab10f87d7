"""From stored runs to answers: comparisons, histories and the changes on trunk.

The statistics are the core's; this package chooses the runs that they are given. Only update_changes.py writes.
Nothing here knows of workers or pages.
"""
