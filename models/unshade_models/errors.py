"""The root of the error tree. It is defined in the lowest package; `unshade.errors` exports it."""


class UnshadeError(Exception):
    """Base of every error that unshade raises on purpose. `code` is stable across releases."""

    code = "error"

    def __reduce__(self) -> tuple[object, ...]:
        # The default calls `type(self)(*self.args)`, which fails for a subclass whose `__init__`
        # takes other parameters than the message. `__new__` restores `args` without `__init__`.
        return type(self).__new__, (type(self), *self.args), self.__dict__


class ModelError(UnshadeError):
    """A model cannot be found, fetched or loaded."""

    code = "model_unavailable"
