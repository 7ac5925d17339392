"""Families of frozen dataclasses that are stored in JSON under their kind's name."""

import functools
import importlib
import pkgutil
from typing import Any, ClassVar, Self

from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, core_schema

from catneuro.network.errors import NetworkError

_BUILT_IN = "catneuro.ops"


@functools.cache
def _import_built_in_kinds() -> None:
    """Every file of the package is imported, so a new one needs no entry anywhere."""
    package = importlib.import_module(_BUILT_IN)
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{_BUILT_IN}.{module.name}")


@functools.cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class Registered:
    """A direct subclass starts a family. Its subclasses join it by setting `kind`."""

    kind: ClassVar[str]
    _family: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if Registered in cls.__bases__:
            cls._family = {}
        if "kind" in vars(cls):
            earlier = cls._family.get(cls.kind, cls)
            if earlier.__module__ != cls.__module__:
                raise TypeError(f"{earlier} already has the kind {cls.kind!r}.")
            cls._family[cls.kind] = cls

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """All members of the family, in the order of their kinds' names."""
        _import_built_in_kinds()
        return dict(sorted(cls._family.items()))

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """An unknown kind is an error, and never a guess."""
        if isinstance(stored, cls):
            return stored
        kind = stored.get("kind") if isinstance(stored, dict) else None
        if kind not in cls._family and kind not in cls.kinds():
            raise NetworkError(
                f"There is no {cls.__name__} of the kind {kind!r}. The file is damaged,"
                " or needs a newer CATNeuro."
            )
        return _adapter(cls._family[kind]).validate_python(stored)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        if "kind" in vars(cls):
            return handler(source)
        return core_schema.no_info_plain_validator_function(
            cls.from_json,
            serialization=core_schema.plain_serializer_function_ser_schema(cls.to_json),
        )
