"""The one exception that CAG raises for a fault that its user can mend."""


class CagError(ValueError):
    """Bad input. The message names the cause and what to do. Options may follow, a line each."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise CagError(message)
