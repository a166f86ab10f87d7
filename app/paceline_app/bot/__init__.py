"""What the service does on a forge and in chat: the comment, checks, commands in comments, and announcements.

All that talks to a forge is a background task, which reads the present state anew, so that an upload never waits for
a forge and a repeat does no harm.
"""
