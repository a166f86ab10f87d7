"""Result files on disk: reading any format, including pickles, and writing our own.

`paceline.formats` does the parsing. What needs a file system, or is unsafe in a service, is here.
"""
