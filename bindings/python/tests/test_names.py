"""The public names of `wycl` and `wycl.tensor`: their stubs, docstrings and reprs."""

import ast
import inspect
from pathlib import Path

import pytest
from runtime_support import ADD, ints

import wycl
import wycl.tensor as xp

MODULES = (wycl, xp, xp.random)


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


def test_the_stubs_have_exactly_the_real_names():
    assert declared(wycl) == public(vars(wycl)) - {"tensor"}
    assert declared(wycl) - set(wycl.__all__) == {"RuntimeError", "TimeoutError"}
    for module in (xp, xp.random):
        assert declared(module) == public(module.__all__) == public(vars(module)) - {"sys"}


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
