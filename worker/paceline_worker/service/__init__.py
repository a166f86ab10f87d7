"""Talking to a Paceline service: the client, signing in, the spool and the gate.

Measurements are costly, so none is lost: a run is stored, or kept on disk with a message that says where.
"""
