"""The one exception that CAG raises for a fault that its user can mend."""


class CagError(ValueError):
    """Bad input. The message names the cause and what to do. Options may follow, a line each."""
