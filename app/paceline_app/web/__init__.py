"""The dashboard, rendered on the server: pages/ has the routes, views/ gathers what they show, and the rest draws
it.
"""
