"""The base of every typed request, between actors and between processes alike."""

import re
from typing import Any, ClassVar, Generic, TypeVar, get_args

from msgspec import Struct

R = TypeVar("R")


class Request(Struct, Generic[R], frozen=True, omit_defaults=True):
    """Subclass `Request[Reply]`. On the wire it is named by its class, in snake case."""

    op: ClassVar[str]
    reply_type: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.op = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        if bases := cls.__dict__.get("__orig_bases__"):
            (cls.reply_type,) = get_args(bases[0])
