"""The one error that reaches a user as a message instead of a traceback."""


class UserError(Exception):
    """The job could not be done. The message names the cause and the fix."""
