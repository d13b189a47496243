"""Sending a worker what the user's script defines. cloudpickle does so by value, but knows little of processes."""

import functools
import io
import pickle
import pkgutil
import sys
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any, TypeAliasType

import cloudpickle

_CACHED_FUNCTION = type(functools.cache(int))
# As `from random import uniform` refers to. With a copy, every worker would draw the same numbers in every epoch.
_GLOBAL_GENERATORS = {"random": "_inst", "numpy.random.mtrand": "_rand", "torch": "default_generator"}


class ByValue:
    """Arrives as the value itself."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        _Pickler(file := io.BytesIO()).dump(self._value)
        return pickle.loads, (file.getvalue(),)


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        # Those of PyTorch would share every tensor, so that workers wrote over each other's scratch space.
        reducers = ForkingPickler(file).dispatch_table.items()
        self.dispatch_table = {kind: reduce for kind, reduce in reducers if not kind.__module__.startswith("torch")}
        self.dispatch_table |= cloudpickle.Pickler.dispatch_table
        self._generators = {
            id(generator): f"{module}:{name}"
            for module, name in _GLOBAL_GENERATORS.items()
            if (generator := getattr(sys.modules.get(module), name, None))
        }
        super().__init__(file)

    def reducer_override(self, value: Any) -> Any:
        if name := self._generators.get(id(value)):
            return pkgutil.resolve_name, (name,)
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            is_shared = value.layout == torch.strided and value.is_cpu and value.is_shared()
            return (pickle.loads, (bytes(ForkingPickler.dumps(value)),)) if is_shared else NotImplemented
        if isinstance(value, ForwardRef):
            return str, (value.__forward_arg__,)
        if isinstance(value, TypeAliasType) and _is_out_of_reach(value):
            return str, (value.__name__,)
        if isinstance(value, _CACHED_FUNCTION) and _is_out_of_reach(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType) and _is_out_of_reach(value):
            value = _annotated_with_text(value)
        return super().reducer_override(value)


def by_name(_: ForkingPickler, value: object) -> Any:
    """What came from the parent's script has no name in the worker, but still has one where it is sent back."""
    if isinstance(value, type | FunctionType) and value.__module__ == "__main__":
        return pkgutil.resolve_name, (f"__main__:{value.__qualname__}",)
    return NotImplemented


def _is_out_of_reach(value: Any) -> bool:
    return value.__module__ == "__main__" or "<locals>" in getattr(value, "__qualname__", "")


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**parameters)(function)


def _annotated_with_text(function: FunctionType) -> FunctionType:
    """cloudpickle evaluates annotations, which may name what is imported only for type checkers."""
    parts = function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    copy = FunctionType(*parts, function.__kwdefaults__)
    for name in "__module__", "__name__", "__qualname__", "__doc__", "__dict__":
        setattr(copy, name, getattr(function, name))
    copy.__annotations__ = get_annotations(function, format=Format.STRING)
    return copy
