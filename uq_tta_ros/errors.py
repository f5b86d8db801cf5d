"""The errors and warnings that users are meant to see."""


class InputError(ValueError):
    """A setting, file or array cannot be used. The message is one line that names the cause."""


class PartialInputError(InputError):
    """Part of the input could not be read. What came before this error is good, and is kept."""

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result  # what a job returns, for the part that it could do


class BlindWarning(UserWarning):
    """Nothing could have been seen in a frame, so its lack of detections does not mean that nothing is there."""


def first_line(error: Exception) -> str:
    """Of a library's error, which may run to pages."""
    return (str(error).strip() or repr(error)).splitlines()[0]
