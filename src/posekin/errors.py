"""The error that a user can mend."""


class InputError(ValueError):
    """A file, array or option is not what was needed. The message names the cause and the cure."""
