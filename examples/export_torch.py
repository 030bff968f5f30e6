"""Exports a PyTorch model for slicerun_prepare: the program, and the first weights.

PJRT_DEVICE=CPU python examples/export_torch.py FOLDER
"""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.fx.experimental.proxy_tensor import make_fx
from torch_xla.stablehlo import VariableType, exported_program_to_stablehlo

MLIR_TYPES = {
    torch.float32: "f32",
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bool: "i1",
}


def mlir_type(tensor: torch.Tensor) -> str:
    return f"tensor<{'x'.join([*map(str, tensor.shape), MLIR_TYPES[tensor.dtype]])}>"


def export(
    model: torch.nn.Module,
    loss_of: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    x: torch.Tensor,
    y: torch.Tensor,
) -> str:
    """(parameters..., x, y) -> (loss, gradients...), in the order of model.named_parameters()."""
    names = [name for name, _ in model.named_parameters()]

    def loss_and_gradients(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        def loss(weights: tuple[torch.Tensor, ...]) -> torch.Tensor:
            named = dict(zip(names, weights, strict=True))
            return loss_of(torch.func.functional_call(model, named, inputs[-2]), inputs[-1])

        gradients, value = torch.func.grad_and_value(loss)(inputs[:-2])
        return value, *gradients

    inputs = (*(weights.detach() for weights in model.parameters()), x, y)
    graph = make_fx(loss_and_gradients)(*inputs)
    exported = exported_program_to_stablehlo(torch.export.export(graph, inputs))

    # torch_xla orders the inputs as it meets them, so a new `main` puts them back.
    places = exported._name_to_stablehlo["forward"].meta.input_locations
    if any(place.type_ != VariableType.INPUT_ARG for place in places):
        raise ValueError("the model has buffers or constants; pass them with the batch")
    types = [mlir_type(tensor) for tensor in inputs]
    results = [mlir_type(tensor) for tensor in graph(*inputs)]
    main = f"""
  func.func @main({", ".join(f"%a{i}: {kind}" for i, kind in enumerate(types))})
      -> ({", ".join(results)}) {{
    %r:{len(results)} = call @traced({", ".join(f"%a{place.position}" for place in places)})
      : ({", ".join(types[place.position] for place in places)}) -> ({", ".join(results)})
    return {", ".join(f"%r#{i}" for i in range(len(results)))} : {", ".join(results)}
  }}
"""
    text: str = exported.get_stablehlo_text()
    return text.replace("  func.func @main(", main + "  func.func private @traced(", 1)


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.Tanh(), torch.nn.Linear(7, 3))
    program = export(model, torch.nn.functional.mse_loss, torch.zeros(4, 5), torch.zeros(4, 3))
    (folder / "torch.mlir").write_text(program)
    save_file(model.state_dict(), folder / "torch.safetensors")
    print("parameters:", *(name for name, _ in model.named_parameters()))


if __name__ == "__main__":
    main()
