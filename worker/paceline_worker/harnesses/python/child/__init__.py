"""The program that runs inside a measuring process; `measuring.process` starts it and talks to it.

It may run under an interpreter that has torch but no Paceline, and an older Python than ours. So it imports only the
standard library and torch, and its own modules by relative name.
"""
