"""Method ids, and their options found without importing torch.

Jobs receive a resolved `module:Class` and never import this file, so a new line here
invalidates no result.
"""

import ast
import importlib.util
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from uqflow.errors import UqflowError, suggest
from uqflow.lazy import resolve
from uqflow.methods.options import MethodOptions

BUILT_IN = {
    "hybrid": "uqflow.methods.hybrid:HybridBnn",
    "vi": "uqflow.methods.vi:MeanField",
    "mcd": "uqflow.methods.mcd:MonteCarloDropout",
    "ensemble": "uqflow.methods.ensemble:DeepEnsemble",
    "cdn": "uqflow.methods.cdn:CompoundDensityNetwork",
    "vmg": "uqflow.methods.vmg:VariationalMatrixGaussian",
    "mnf": "uqflow.methods.mnf:MultiplicativeFlows",
    "kfac": "uqflow.methods.kfac:NoisyKfac",
    "dpn": "uqflow.methods.dpn:PriorNetwork",
    "map": "uqflow.methods.map:MaximumAPosteriori",
    "laplace": "uqflow.methods.laplace:LastLayerLaplace",
    "swag": "uqflow.methods.swag:Swag",
    "sngp": "uqflow.methods.sngp:SpectralNormalizedGp",
    "hybrid_gp": "uqflow.methods.hybrid_gp:HybridGp",
}


@cache
def known_methods() -> dict[str, str]:
    plugins = {entry.name: entry.value for entry in entry_points(group="uqflow.methods")}
    return BUILT_IN | {name: value for name, value in plugins.items() if name not in BUILT_IN}


def implementation_of(method: str) -> str:
    if method in BUILT_IN:
        return BUILT_IN[method]
    if ":" in method:
        return method
    if method not in known_methods():
        raise UqflowError(f"Unknown method {method!r}. {suggest(method, known_methods())}")
    return known_methods()[method]


@cache
def options_of(implementation: str) -> type[MethodOptions]:
    if implementation in BUILT_IN.values():
        return _options_class_alone(implementation.partition(":")[0])
    options = getattr(resolve(implementation), "Options", None)
    if not (isinstance(options, type) and issubclass(options, MethodOptions)):
        raise UqflowError(f"{implementation} must be a subclass of uqflow's Model.")
    return options


def _options_class_alone(module: str) -> type[MethodOptions]:
    """Run a module's `class Options` and the imports it uses, but not the rest.

    A method keeps its options in its own file, and importing that file would add 3 s of torch
    to every Snakemake command.
    """
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    body = ast.parse(Path(spec.origin).read_bytes()).body
    (options,) = (n for n in body if isinstance(n, ast.ClassDef) and n.name == "Options")
    used = {node.id for node in ast.walk(options) if isinstance(node, ast.Name)}
    imports = [
        node
        for node in body
        if isinstance(node, ast.ImportFrom) and used & {a.asname or a.name for a in node.names}
    ]
    namespace = {"__name__": module}
    exec(compile(ast.Module([*imports, options], []), spec.origin, "exec"), namespace)
    return namespace["Options"]  # type: ignore[return-value]
