"""How each framework spells a layer, its arrays and a call, as lines of Python.

Only spellings stand here. Running these lines gives the defaults, and joining them gives a port.
In all of them `x` is the input, `y` the output, and `training` the mode of a BatchNorm.
"""

from typing import ClassVar, NamedTuple

OPERATORS = {
    "batch_norm": "BatchNorm",
    "layer_norm": "LayerNorm",
    "rms_norm": "RMSNorm",
    "group_norm": "GroupNorm",
    "instance_norm": "InstanceNorm",
}
PARAMETERS, STATISTICS = ("weight", "bias"), ("mean", "var")
CHANNELS = 64

Options = dict[str, object]


class Layer(NamedTuple):
    """A framework's class for one operator."""

    name: str
    sizes: tuple[object, ...] = ()
    """The leading arguments. "{groups}" stands for the number of groups."""
    weight: str = ""
    """The keyword that gives it a weight or none, if there is one."""
    bias: str = ""
    always: Options = {}  # noqa: RUF012  (never changed)
    """Keywords without which it cannot be built, or is another operator."""
    as_target: Options = {}  # noqa: RUF012
    """Keywords that make it compute as the other frameworks do."""


class Framework:
    """The spellings of a framework whose layers hold their arrays as attributes."""

    title: ClassVar[str]
    package: ClassVar[str]
    library: ClassVar[str] = "jax"
    imports: ClassVar[tuple[str, ...]]
    layers: ClassVar[dict[str, Layer]]
    names: ClassVar[dict[str, str]]
    eps: ClassVar[str] = "epsilon"
    dtype: ClassVar[str] = '"{}"'
    """The value of the keyword `dtype`, or "" if its layers have none."""
    array: ClassVar[str] = "jnp.array({})"
    numpy: ClassVar[str] = "np.array({})"

    def __init__(self, op: str, variable: str) -> None:
        self.op, self.variable, self.layer = op, variable, self.layers[op]
        self.stateful = op == "batch_norm"

    def arguments(self, groups: int | None, options: Options) -> str:
        """The constructor's arguments. With no `groups`, their number is left to the default."""
        sizes = [str(size) for size in self.layer.sizes if groups or "{" not in str(size)]
        keywords = [f"{name}={value}" for name, value in (options | self.layer.always).items()]
        return ", ".join([*(size.format(groups=groups) for size in sizes), *keywords])

    def build(self, arguments: str) -> list[str]:
        return [f"{self.variable} = {self.layer.name}({arguments})"]

    def name(self, role: str) -> str:
        """What the layer calls its weight, bias, mean or var."""
        return self.names[role]

    def place(self, role: str) -> str:
        return f"{self.variable}.{self.name(role)}"

    def read(self, roles: list[str]) -> list[str]:
        """Copy these arrays from the layer to NumPy variables named by their roles."""
        return [f"{role} = {self.numpy.format(self.place(role))}" for role in roles]

    def write(self, roles: list[str]) -> list[str]:
        return [f"{self.place(role)} = {self.array.format(role)}" for role in roles]

    def call(self, x: str) -> list[str]:
        raise NotImplementedError


class PyTorch(Framework):
    title, package, library = "PyTorch", "torch", "torch"
    imports = ("import torch",)
    layers: ClassVar = {
        "batch_norm": Layer("torch.nn.BatchNorm2d", (CHANNELS,), "affine", "affine"),
        "layer_norm": Layer("torch.nn.LayerNorm", (CHANNELS,), "elementwise_affine", "bias"),
        "rms_norm": Layer("torch.nn.RMSNorm", (CHANNELS,), "elementwise_affine"),
        "group_norm": Layer("torch.nn.GroupNorm", ("{groups}", CHANNELS), "affine", "affine"),
        "instance_norm": Layer("torch.nn.InstanceNorm2d", (CHANNELS,), "affine", "affine"),
    }
    names: ClassVar = {
        "weight": "weight",
        "bias": "bias",
        "mean": "running_mean",
        "var": "running_var",
    }
    eps, dtype = "eps", "torch.{}"
    array, numpy = "torch.tensor({})", "{}.detach().numpy().copy()"

    def write(self, roles: list[str]) -> list[str]:
        return [f"{self.place(role)}.data = {self.array.format(role)}" for role in roles]

    def call(self, x: str) -> list[str]:
        mode = [f"{self.variable}.train(training)"] * self.stateful
        return [*mode, f"y = {self.variable}({x})"]


def _flax_layers(module: str, sizes: tuple[int, ...], always: Options) -> dict[str, Layer]:
    # Flax's default variance, mean(x²) − mean(x)², cancels where the mean is large.
    centred = Layer("", sizes, "use_scale", "use_bias", always, {"use_fast_variance": False})
    layers = {op: centred._replace(name=f"{module}.{name}") for op, name in OPERATORS.items()}
    return layers | {
        "rms_norm": layers["rms_norm"]._replace(bias="", as_target={}),
        "group_norm": layers["group_norm"]._replace(sizes=(*sizes, "num_groups={groups}")),
    }


class Linen(Framework):
    title, package = "Flax linen", "flax"
    imports = ("import jax", "import jax.numpy as jnp", "from flax import linen")
    layers = _flax_layers("linen", (), {})
    names: ClassVar = {"weight": "scale", "bias": "bias", "mean": "mean", "var": "var"}

    def build(self, arguments: str) -> list[str]:
        mode = ", use_running_average=True" * self.stateful
        start = f"variables = {self.variable}.init(jax.random.key(0), x{mode})"
        return [*super().build(arguments), start]

    def place(self, role: str) -> str:
        collection = "params" if role in PARAMETERS else "batch_stats"
        return f'variables["{collection}"]["{self.name(role)}"]'

    def call(self, x: str) -> list[str]:
        if not self.stateful:
            return [f"y = {self.variable}.apply(variables, {x})"]
        return [
            f"y, updates = {self.variable}.apply(",
            f'    variables, {x}, use_running_average=not training, mutable="batch_stats"',
            ")",
            "variables |= updates",
        ]


class NNX(Framework):
    title, package = "Flax NNX", "flax"
    imports = ("import jax.numpy as jnp", "from flax import nnx")
    layers = _flax_layers("nnx", (CHANNELS,), {"rngs": "nnx.Rngs(0)"})
    names = Linen.names

    def place(self, role: str) -> str:
        return f"{super().place(role)}[...]"

    def call(self, x: str) -> list[str]:
        return [f"y = {self.variable}({x}{', use_running_average=not training' * self.stateful})"]


class Keras(Framework):
    title, package = "Keras", "keras"
    imports = ("import keras",)
    layers: ClassVar = {
        "batch_norm": Layer("keras.layers.BatchNormalization", (), "scale", "center"),
        "layer_norm": Layer("keras.layers.LayerNormalization", (), "scale", "center"),
        "rms_norm": Layer("keras.layers.RMSNormalization"),
        "group_norm": Layer("keras.layers.GroupNormalization", ("{groups}",), "scale", "center"),
        "instance_norm": Layer("keras.layers.GroupNormalization", (-1,), "scale", "center"),
    }
    names: ClassVar = {
        "weight": "gamma",
        "bias": "beta",
        "mean": "moving_mean",
        "var": "moving_variance",
    }
    array, numpy = "{}", "keras.ops.convert_to_numpy({})"

    def build(self, arguments: str) -> list[str]:
        return [*super().build(arguments), f"{self.variable}.build(x.shape)"]

    def name(self, role: str) -> str:
        return "scale" if (self.op, role) == ("rms_norm", "weight") else super().name(role)

    def write(self, roles: list[str]) -> list[str]:
        return [f"{self.place(role)}.assign({role})" for role in roles]

    def call(self, x: str) -> list[str]:
        return [f"y = {self.variable}({x}{', training=training' * self.stateful})"]


class Equinox(Framework):
    title, package = "Equinox", "equinox"
    imports = ("import equinox as eqx", "import jax", "import jax.numpy as jnp")
    _affine = ("channelwise_affine", "channelwise_affine")
    layers: ClassVar = {
        "batch_norm": Layer("eqx.nn.BatchNorm", (CHANNELS, '"n"'), *_affine, {"mode": '"batch"'}),
        "layer_norm": Layer("eqx.nn.LayerNorm", (CHANNELS,), "use_weight", "use_bias"),
        "rms_norm": Layer("eqx.nn.RMSNorm", (CHANNELS,), "use_weight", "use_bias"),
        "group_norm": Layer("eqx.nn.GroupNorm", ("{groups}", f"channels={CHANNELS}"), *_affine),
        "instance_norm": Layer("eqx.nn.GroupNorm", (CHANNELS, CHANNELS), *_affine),
    }
    names: ClassVar = {
        "weight": "weight",
        "bias": "bias",
        "mean": "batch_state_index",
        "var": "batch_state_index",
    }
    eps = "eps"

    def build(self, arguments: str) -> list[str]:
        lines = super().build(arguments)
        return lines + [f"state = eqx.nn.State({self.variable})"] * self.stateful

    def read(self, roles: list[str]) -> list[str]:
        lines = super().read([role for role in roles if role in PARAMETERS])
        if "mean" in roles:
            lines += [
                "# Inference divides the running statistics by `warmup`.",
                f"steps = int(state.get({self.variable}.batch_counter))",
                f"warmup = 1 - {self.variable}.momentum**steps if steps else 1",
                f"mean, var = np.array(state.get({self.place('mean')})) / warmup",
            ]
        return lines

    def write(self, roles: list[str]) -> list[str]:
        layer = self.variable
        lines = [
            f"{layer} = eqx.tree_at(lambda layer: layer.{role}, {layer}, jnp.array({role}))"
            for role in roles
            if role in PARAMETERS
        ]
        if "mean" in roles:
            lines += [
                f"state = state.set({self.place('mean')}, (jnp.array(mean), jnp.array(var)))",
                "# After this many steps, Equinox no longer scales the running statistics.",
                f"state = state.set({layer}.batch_counter, jnp.array(10**9))",
            ]
        return lines

    def call(self, x: str) -> list[str]:
        if self.stateful:
            return [
                f"{self.variable} = eqx.nn.inference_mode({self.variable}, not training)",
                f'batched = jax.vmap({self.variable}, (0, None), (0, None), axis_name="n")',
                f"y, state = batched({x}, state)",
            ]
        batched = f"jax.vmap({self.variable})"
        return [f"y = {batched if len(shape(self.op)) == 4 else f'jax.vmap({batched})'}({x})"]


class MLX(Framework):
    title, package, library = "MLX", "mlx", "mlx"
    imports = ("import mlx.core as mx", "import mlx.nn")
    layers: ClassVar = {
        "batch_norm": Layer("mlx.nn.BatchNorm", (CHANNELS,), "affine", "affine"),
        "layer_norm": Layer("mlx.nn.LayerNorm", (CHANNELS,), "affine", "bias"),
        "rms_norm": Layer("mlx.nn.RMSNorm", (CHANNELS,)),
        "group_norm": Layer(
            "mlx.nn.GroupNorm",
            ("{groups}", CHANNELS),
            "affine",
            "affine",
            as_target={"pytorch_compatible": True},
        ),
        "instance_norm": Layer("mlx.nn.InstanceNorm", (CHANNELS,), "affine", "affine"),
    }
    names = PyTorch.names
    eps, dtype, array = "eps", "", "mx.array({})"
    call = PyTorch.call


def shape(op: str, channel_axis: int = -1) -> tuple[int, ...]:
    """That of x: a batch of sequences for LayerNorm and RMSNorm, and of images for the others."""
    rest = (3,) if op in ("layer_norm", "rms_norm") else (3, 5)
    return (2, *rest, CHANNELS) if channel_axis == -1 else (2, CHANNELS, *rest)


FRAMEWORKS: dict[str, type[Framework]] = {
    "torch": PyTorch,
    "linen": Linen,
    "nnx": NNX,
    "keras": Keras,
    "equinox": Equinox,
    "mlx": MLX,
}
