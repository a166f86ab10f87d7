"""The program that runs inside a measuring process. `server` describes how the parent talks to it.

It may run under an interpreter that has no Paceline, and an older Python than ours. So it imports only the standard
library, the tool of the suite's harness, and its own modules by relative name. A module named `*_suite` adapts one
tool. Those that need torch are imported only once the suite has imported torch itself.
"""
