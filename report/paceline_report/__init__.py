"""A comparison as HTML: the templates, styles and scripts that the dashboard's pages and `ab --html` share.

It knows no service and no database, so it works with the base install. Whoever renders a template supplies the links.
"""
