"""The REST API: a module for each subject, with the parsing of bodies and the one shape of errors.

A handler declares who may call it, turns the request into a call on a lower layer, and shapes the answer. The names
of models and the handlers' docstrings are published in the OpenAPI description.
"""
