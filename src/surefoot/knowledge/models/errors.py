"""The error that every kind of embedding or reranking model raises when it cannot be used."""

from surefoot import PermanentError


class ModelUnavailable(PermanentError):
    """The model is turned off, not installed, or set up wrongly. The message says which."""

    code = "model_unavailable"
