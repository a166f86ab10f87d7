"""Who is asking, and what they may do.

access.py decides that for every route and page, and has the rules for uploads. The other modules establish an
identity: a browser's through a provider and a cookie, a CI job's through OIDC or a pull request's token, and a
forge's through its webhook's signature.
"""
