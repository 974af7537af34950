"""The one exception that is meant for users."""


class InputError(ValueError):
    """Something given to us cannot be used. The message names the cause and needs no traceback."""
