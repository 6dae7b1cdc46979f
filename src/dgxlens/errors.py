"""The one error that reaches a user as a message instead of a traceback, and kinds of it."""


class UserError(Exception):
    """The job could not be done. The message names the cause and the fix."""


class NotFound(UserError):
    """What was asked for is not there. The API answers 404."""


class Conflict(UserError):
    """It cannot be done as things stand now. The API answers 409."""


class Forbidden(UserError):
    """The caller lacks the right. The API answers 403."""
