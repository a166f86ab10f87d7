"""Assembling and serving the application.

application.py puts the API and the pages inside the middleware of this package, so that every limit holds wherever
`create_app` is used. process.py runs the result under uvicorn.
"""
