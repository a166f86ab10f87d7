"""`paceline ci` and `paceline init`: a project's whole CI step, and setting it up.

The verdict needs nothing but the clone. A service and a forge add to it, and when either fails, it stands.
"""
