"""The two ways in which the bridge gives up."""


class Uncarried(Exception):
    """A graph is left to PyPy's passes. The argument is the reason that it is counted under."""


class Failure(Exception):
    """The translation cannot go on."""
