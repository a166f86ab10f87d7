"""The service's side of workers: which jobs there should be, who holds each, and what follows from the answers.

Jobs are planned from the stored runs and the jobs so far, never from memory, so planning again is always safe.
store/job_states.py lists a job's states.
"""
