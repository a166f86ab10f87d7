"""A comparison as people read it, where the service and the command line show it alike.

The templates, styles and scripts serve the dashboard's pages and `ab --html`; the comment, the bot and `paceline ci`.
It knows no service and no database, so it works with the base install. Whoever renders supplies the links.
"""
