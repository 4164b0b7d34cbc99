import pytest
import torch
from matplotlib.figure import Figure
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

OTHER = torch.device("meta")  # The one device beside the CPU that every build of torch can differentiate on.
aten = torch.ops.aten


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """Train in this process: starting workers costs more than these small models do."""
    monkeypatch.setattr("empirical._training.execution.available_cores", lambda: 1)
    torch.set_num_threads(1)


@pytest.fixture
def no_figures(monkeypatch):
    """The report has tests of its own, and takes longer than a tiny run."""
    monkeypatch.setattr("empirical._report.writing.write_report", lambda results, folder: folder / "report.html")
    monkeypatch.setattr("empirical._experiment.procedure.loss_figure", lambda _: Figure())


@pytest.fixture
def other_device():
    """A stand-in for a GPU: make tensors on it with `device=` or `.to`, and they follow a GPU's rules."""
    with _Constructors(), _Operations():
        yield OTHER


class _Elsewhere(torch.Tensor):
    """A tensor that reports another device, and keeps its real values on the CPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=OTHER, **layout)
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"elsewhere({self.held})"


def _run(operation, args, kwargs):
    """Do an operation on the real values. As on a GPU, only copies, scalars and indices may come from the CPU."""
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    there = any(isinstance(tensor, _Elsewhere) for tensor in tensors)
    if not there and kwargs.get("device") != OTHER:
        return operation(*args, **kwargs)
    if operation.overloadpacket in (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_):
        tensors = [args[0], *args[2:3]]
    if there and operation is not aten.copy_.default and any(t.is_cpu and t.dim() for t in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device in {operation}")

    real_args, real_kwargs = tree_map_only(_Elsewhere, lambda tensor: tensor.held, (args, kwargs))
    result = operation(*real_args, **real_kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {}))
    if (kwargs.get("device") or OTHER) != OTHER or (operation is aten.copy_.default and args[0].is_cpu):
        return result
    return return_and_correct_aliasing(operation, args, kwargs, tree_map_only(torch.Tensor, _Elsewhere, result))


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """Tensors from Python's numbers are made below the dispatcher, so they are made on the CPU and then moved."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and torch.device(kwargs.get("device") or "cpu") == OTHER:
            return function(*args, **kwargs | {"device": None}).to(OTHER)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], _Elsewhere):
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.tensor(part) if isinstance(part, list) else part for part in parts)
            values = [
                torch.as_tensor(value, dtype=args[0].dtype).to(OTHER) if isinstance(value, int | float) else value
                for value in args[2:]
            ]
            return function(args[0], index, *values)
        return function(*args, **kwargs)
