"""What the commands print: tables on stdout, and notes and progress on stderr.

Names and errors come from other people's code, so everything passes through `paceline.text.printable`.
"""
