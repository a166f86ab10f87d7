"""What the harnesses for Python share: warm measuring processes, in which two sides take millisecond turns.

harness      The rounds of a suite: `discovery` finds its benchmarks, and `timing` measures one
iterator     Steps one side's process through the suite, and replaces it when it dies
sampling     Block sizes, samples of one side, and turns of two
instruments  What is read beside time, in processes of their own
process      One measuring process; `fork_server` starts pairs of them cheaply
child        The program in that process, with an adapter for each tool
"""
