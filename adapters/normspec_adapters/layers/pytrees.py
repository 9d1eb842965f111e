"""The arrays of a JAX pytree, by name."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from normspec_adapters.layers.held import Arrays


def _name(path: Any) -> str:
    # The collection of linen and the box of NNX say nothing of which array it is.
    name: str = jax.tree_util.keystr(path, simple=True, separator=".")
    return name.removeprefix("params.").removesuffix(".value")


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray)


def named(tree: Any) -> Arrays:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree) if _is_array(leaf)}


def replaced(tree: Any, arrays: Arrays) -> Any:
    return jax.tree.map_with_path(lambda path, leaf: arrays.get(_name(path), leaf), tree)


def cast(tree: Any, dtype: str) -> Any:
    floats = {n: a for n, a in named(tree).items() if jnp.issubdtype(a.dtype, jnp.floating)}
    return replaced(tree, {name: array.astype(dtype) for name, array in floats.items()})


def stated_dtype(module: Any) -> str | None:
    """The dtype in which a Flax module computes, unless it follows its inputs."""
    dtype = getattr(module, "dtype", None)
    return None if dtype is None else jnp.dtype(dtype).name


def library(device: str) -> str:
    return f"jax:{device or jax.default_backend()}".removesuffix(":cpu")
