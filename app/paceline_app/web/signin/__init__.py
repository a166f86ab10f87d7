"""Signing in and out, and the page that gives people roles."""
