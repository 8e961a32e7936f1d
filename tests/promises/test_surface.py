import importlib
import inspect

import pytest

from tests.promises import surface


def test_nothing_that_was_offered_is_gone_and_nothing_is_offered_by_accident():
    pinned, current = set(surface.PINNED.read_text().splitlines()), surface.current()
    assert pinned - current == set(), "Programs rely on these."
    assert current - pinned == set(), "If these are to be kept for ever, run: python -m tests.promises.surface"


@pytest.mark.parametrize("package", ["ai", "http", "knowledge", "sql"])
def test_every_public_function_and_class_has_a_docstring(package):
    module = importlib.import_module(f"surefoot.{package}")
    public = {name: getattr(module, name) for name in module.__all__}
    for name, cls in [*public.items()]:
        if inspect.isclass(cls):
            public |= {f"{name}.{member}": value for member, value in vars(cls).items() if member[0] != "_"}
    documented = {name: each for name, each in public.items() if inspect.isclass(each) or inspect.isfunction(each)}
    # A dataclass without a docstring is given its signature for one.
    assert [name for name, each in documented.items() if (each.__doc__ or f"{name}(").startswith(f"{name}(")] == []
