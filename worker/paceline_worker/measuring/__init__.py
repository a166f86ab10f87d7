"""The one loop that measures: `measure` takes suites through rounds on one side or two, and returns result files.

It decides what is measured and when to stop, and leaves how to a `Harness`. It imports no harness, flag or client.
"""
