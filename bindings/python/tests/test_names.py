"""The public names of `wycl` and `wycl.tensor`: which they are, their stubs, docstrings and reprs."""

import ast
import inspect
from pathlib import Path

import pytest
from runtime_support import ADD, ints

import wycl
import wycl.tensor as xp
import wycl.testing

MODULES = (wycl, xp, xp.random, wycl.algorithms, wycl.codecs.byte_offset)


def stubs(module):
    return ast.parse(Path(module.__file__).with_suffix(".pyi").read_text(encoding="utf-8")).body


def public(names):
    return {name for name in names if not name.startswith("_")}


def definitions(body):
    return {node.name: node for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef)}


def parameters(signature):
    return [
        (one.name, one.kind, one.default)
        for one in signature.parameters.values()
        if one.name not in ("self", "cls")
    ]


def stub_signature(node):
    scope = {}
    source = f"from __future__ import annotations\ndef stub({ast.unparse(node.args)}): ..."
    exec(source, scope)  # noqa: S102
    return inspect.signature(scope["stub"])


def declared(module):
    body = stubs(module)
    imports = [node for node in body if isinstance(node, ast.ImportFrom)]
    exported = {alias.asname for node in imports for alias in node.names if alias.asname}
    exported |= {node.target.id for node in body if isinstance(node, ast.AnnAssign)}
    exported |= {node.targets[0].id for node in body if isinstance(node, ast.Assign)}
    return public(exported | set(definitions(body)))


def public_objects():
    """Each name, and its object; also for the classes that only a call reveals."""
    for module in (*MODULES, wycl.codecs, wycl.testing):
        names = vars(wycl).keys() - {"tensor", "testing"} if module is wycl else module.__all__
        for name in public(names):
            yield f"{module.__name__}.{name}", (value := getattr(module, name))
            if isinstance(value, type) and value.__name__ == name:
                yield from members(f"{module.__name__}.{name}", value)
    for name, value in {
        "finfo()": xp.finfo(xp.float32),
        "iinfo()": xp.iinfo(xp.int8),
        "__array_namespace_info__()": xp.__array_namespace_info__(),
    }.items():
        yield from members(f"wycl.tensor.{name}", type(value))
    yield from members("wycl.tensor.flags", xp.ones(1, device="host").flags)


def members(name, owner):
    return [(f"{name}.{member}", getattr(owner, member)) for member in public(vars(owner))]


def test_the_public_names_are_those_that_were_released():
    """A name may be added to that file, but none may ever leave it."""
    released = Path(__file__).with_name("public_names.txt").read_text("utf-8").split()
    assert {name for name, _ in public_objects()} == set(released)


def test_everything_public_has_a_docstring():
    kinds = inspect.isclass, inspect.isroutine, inspect.ismodule, inspect.isdatadescriptor
    documentable = [pair for pair in public_objects() if any(is_a(pair[1]) for is_a in kinds)]
    assert len(documentable) > 300
    assert not [name for name, value in documentable if not value.__doc__]


def test_the_stubs_have_exactly_the_real_names():
    assert declared(wycl) == public(vars(wycl)) - {"testing", "tensor"}
    assert declared(wycl) - set(wycl.__all__) == {"RuntimeError", "TimeoutError"}
    for module in MODULES[1:]:
        assert declared(module) == public(module.__all__) == public(vars(module))


@pytest.mark.parametrize(
    ("module", "name"),
    [(module, name) for module in MODULES for name in sorted(public(definitions(stubs(module))))],
)
def test_a_stub_matches_a_documented_object(module, name):
    stub, real = definitions(stubs(module))[name], getattr(module, name)
    assert real.__doc__ and real.__module__ == module.__name__
    if isinstance(stub, ast.FunctionDef):
        assert parameters(stub_signature(stub)) == parameters(inspect.signature(real))
        return
    members = definitions(stub.body)
    assert public(members) == public(vars(real))
    for member in public(members):
        found = getattr(real, member)
        assert found.__doc__, member
        is_property = "property" in map(ast.unparse, members[member].decorator_list)
        assert is_property != callable(found), member
        if not is_property:
            expected = parameters(stub_signature(members[member]))
            assert expected == parameters(inspect.signature(found)), member
    if "__new__" in members:
        assert parameters(stub_signature(members["__new__"])) == parameters(inspect.signature(real))


def test_reprs_name_the_facts():
    queue, buffer = wycl.Queue("host", in_order=True, profiling=True), ints(1, 2, 3)
    with queue.record() as graph:
        recorded = queue.fill(buffer, 0)
    for value, words in [
        (queue, ["Queue", "host:cpu:0", "in order", "profiling"]),
        (queue.device, ["Device", "host:cpu:0"]),
        (queue.context, ["Context", "host"]),
        (queue.device.sycl_platform, ["Platform", "host"]),
        (buffer, ["Buffer", "(3,)", "int32"]),
        (buffer.write(1, no_init=True), ["Accessor", "write", "(2,)", "no_init"]),
        (buffer.host_access("read"), ["with", "read", "(3,)"]),
        (ADD, ["Kernel", "add"]),
        (wycl.Module("@compute @workgroup_size(1) fn idle() {}"), ["Module", "idle"]),
        (wycl.Parameter((1, 2.5)), ["Parameter", "1, 2.5"]),
        (wycl.Reduction("total", buffer.write(2)), ["Reduction", "total", "Sum"]),
        (wycl.Event(), ["Event", "complete"]),
        (wycl.UserEvent(), ["UserEvent", "submitted"]),
        (queue.barrier().profile(), ["Profile", "start="]),
        (recorded, ["Event", "node 0"]),
        (graph, ["Graph", "1 node "]),
        (graph.nodes[0], ["Node", "fill"]),
    ]:
        assert all(word in repr(value) for word in words), repr(value)
