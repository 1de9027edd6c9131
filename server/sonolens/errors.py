"""The errors that callers are meant to catch."""


class InputError(ValueError):
    """Input that cannot be used. `code` is stable, for programs; the message names the cause, for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message

    def as_json(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message}
