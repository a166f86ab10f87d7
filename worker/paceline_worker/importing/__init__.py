"""Loading the history that another tool kept.

Each source has a module that gives an `ImportedHistory`; `placing` turns that into runs, and `loading` posts them.
Imported series get the names that later uploads will have, and importing again stores nothing twice.
"""
