import contextlib
import copy
import os
import pickle
import signal

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import torch_reference as reference  # noqa: E402
from conftest import ROOT, make_scene  # noqa: E402
from PIL import Image  # noqa: E402

import crfine  # noqa: E402
from crfine._engine import call  # noqa: E402
from crfine.torch import DenseCRF  # noqa: E402

SOLVERS = ["mf", "efw", "l2fw", "pgd", "pgm", "admm"]
EVERYTHING = ("weights", "compatibility", "lambda", "steps", "mix")
WIDTHS = {"spatial_sigma": 1.7, "bilateral_sigma": 9.3, "bilateral_color_sigma": 21.1}
K = 5


def batch(size=2, height=15, width=19):
    scenes = [make_scene(height, width, K, seed) for seed in range(size)]
    images, logits, truth = (torch.tensor(np.stack(part)) for part in zip(*scenes, strict=True))
    return images.permute(0, 3, 1, 2).float(), 0.4 * logits, truth


def trained(solver, weights="matrix", learn=EVERYTHING, **settings):
    """Return a layer whose parameters have all left their start."""
    torch.manual_seed(0)
    layer = DenseCRF(K, solver, 3, weights=weights, learn=learn, **{**WIDTHS, **settings})
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.mul_(0.6).add_(0.1 * torch.rand_like(parameter))
    return layer


def reference_output(layer, images, logits):
    costs = []
    for weight in (layer.spatial_weight, layer.bilateral_weight):
        compatibility = layer.compatibility
        costs.append(compatibility @ weight if weight.ndim == 2 else compatibility * weight)
    outputs = []
    for image, scores in zip(images.double(), logits, strict=True):
        spatial, *bilateral = WIDTHS.values()
        features = reference.features_of(image, spatial), reference.features_of(image, *bilateral)
        terms = list(zip(map(reference.Lattice, features), costs, strict=True))
        numbers = layer.steps, layer.log_lambda.exp(), layer.mix
        outputs.append(reference.dense_crf(layer.solver, scores, terms, *numbers))
    return torch.stack(outputs)


def gradients(run, layer, logits, truth):
    logits = logits.clone().requires_grad_()
    output = run(logits)
    torch.nn.functional.nll_loss(output, truth).backward()
    named = {"output": output.detach(), "logits": logits.grad}
    return named | {name: parameter.grad for name, parameter in layer.named_parameters()}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("weights", "learn"),
    [
        ("matrix", EVERYTHING),
        ("class", ("weights", "lambda")),
        ("class", ("compatibility", "steps")),
        ("scalar", ("weights", "mix")),
    ],
)
def test_gradients_equal_autograd_in_float64(solver, weights, learn):
    images, logits, truth = batch()
    layer = trained(solver, weights, learn)
    exact = copy.deepcopy(layer).double()
    got = gradients(lambda z: layer(images, z), layer, logits, truth)
    want = gradients(lambda z: reference_output(exact, images, z), exact, logits.double(), truth)
    for name, value in want.items():
        assert value.abs().max() > 0, name
        assert (got[name] - value).abs().max() <= 1e-3 * value.abs().max(), name


@pytest.mark.parametrize("solver", ["fw", "convex-fw", "emd", "cccp"])
def test_solvers_without_a_gradient_are_refused(solver):
    with pytest.raises(ValueError, match=f"{solver} .*cannot be trained.*l2fw"):
        DenseCRF(K, solver)


def test_wrong_calls_are_refused():
    images, logits, _ = batch()
    with pytest.raises(ValueError, match=r"\(2, 4, 15, 19\)"):
        DenseCRF(K)(images, logits[:, 1:])
    with pytest.raises(ValueError, match=r"\(2, 15, 19, 3\)"):
        DenseCRF(K)(images.permute(0, 2, 3, 1), logits)
    with pytest.raises(ValueError, match="line-search"):
        DenseCRF(K, step_rule="line-search")
    with pytest.raises(ValueError, match="classes is 1"):
        DenseCRF(1)
    logits[1, 2, 3, 4] = torch.nan
    with pytest.raises(ValueError, match="image 1 of the batch"):
        DenseCRF(K)(images, logits)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("weights", ["scalar", "class", "matrix"])
def test_a_saved_layer_runs_in_refine_and_loads_again(solver, weights, tmp_path):
    images, logits, _ = batch(1)
    learn = EVERYTHING if weights == "matrix" else ("weights", "steps")
    layer, path = trained(solver, weights, learn, temperature=1.5, balance=0.2), tmp_path / "a.toml"
    layer.save_config(path)
    with torch.no_grad():
        output = layer(images, logits).exp()
        again = DenseCRF(K, config=path)(images, logits).exp()
    assert torch.allclose(again, output, atol=1e-3)
    refined = crfine.refine(images[0], logits=logits[0], config=path)
    np.testing.assert_allclose(refined.probs, output[0], atol=1e-3)


def test_state_dict_pickle_and_no_grad_agree():
    images, logits, _ = batch()
    layer, fresh = trained("l2fw"), DenseCRF(K, "l2fw", 3, **WIDTHS)
    fresh.load_state_dict(layer.state_dict())
    output = layer(images, logits)
    with torch.no_grad():
        for other in (fresh, pickle.loads(pickle.dumps(layer))):
            assert torch.equal(other(images, logits), output)
        assert not layer(images, logits).requires_grad
    state = layer.state_dict()
    state._metadata[""]["version"] = 2
    with pytest.raises(ValueError, match="version 2"):
        fresh.load_state_dict(state)


def test_released_weights_give_their_mask():
    folder = ROOT / "testdata/released/13c3948"
    image = torch.tensor(np.array(Image.open(folder / "batch/images/a.png"))).permute(2, 0, 1)
    logits = torch.tensor(np.load(folder / "batch/scores/a.npy")).float()
    layer = DenseCRF(21, "l2fw", 3)
    layer.load_state_dict(torch.load(folder / "layer.pt"))
    mask = layer(image[None], logits[None])[0].argmax(0)
    np.testing.assert_array_equal(mask, Image.open(folder / "layer-mask.png"))


def test_autocast_keeps_the_type_and_overflows_reach_the_scaler():
    images, logits, truth = batch()
    layer, head = DenseCRF(K), torch.nn.Conv2d(K, K, 1)
    with torch.autocast("cpu", torch.bfloat16):
        output = layer(images, head(logits))
        loss = torch.nn.functional.cross_entropy(output, truth)
    assert output.dtype == torch.bfloat16
    loss.backward(retain_graph=True)
    assert head.weight.grad.isfinite().all() and head.weight.grad.any()
    (loss * torch.inf).backward()
    assert not head.weight.grad.isfinite().all()


def test_backward_survives_losing_its_tapes():
    images, logits, truth = batch()
    layer = trained("pgm")

    def killed_after(z):
        output = layer(images, z)
        os.kill(call("echo").result["pid"], signal.SIGTERM)
        with contextlib.suppress(crfine.EngineError):
            while True:
                if call("echo").result["cached"] == 0:
                    break
        return output

    want = gradients(lambda z: layer(images, z), layer, logits, truth)
    layer.zero_grad()
    got = gradients(killed_after, layer, logits, truth)
    assert all(torch.equal(got[name], want[name]) for name in want)
    assert call("echo").result["cached"] == 0


def test_batch_items_are_independent_and_layouts_alike():
    images, logits, _ = batch(3)
    layer = trained("mf")
    whole = layer(images, logits)
    assert torch.equal(layer(images[1:2], logits[1:2]), whole[1:2])
    channels_last = logits.contiguous(memory_format=torch.channels_last)
    assert torch.equal(layer(images.byte().contiguous(), channels_last), whole)
    assert layer(images[:0], logits[:0]).shape == (0, K, 15, 19)


def test_coarse_logits_volumes_and_extremes():
    layer = DenseCRF(3, learn=EVERYTHING)
    logits = 1e4 * torch.randn(1, 3, 2, 3, 4, generator=torch.manual_seed(0))
    output = layer(torch.rand(1, 1, 4, 6, 8) * 255, logits.requires_grad_())
    output.sum().backward()
    assert output.shape == (1, 3, 4, 6, 8)
    values = [output, logits.grad, *(p.grad for p in layer.parameters())]
    assert all(value.isfinite().all() for value in values)


@pytest.mark.parametrize("solver", SOLVERS)
def test_training_lowers_the_loss(solver):
    images, logits, truth = batch()
    layer = DenseCRF(K, solver, learn=EVERYTHING)
    optimiser, losses = torch.optim.Adam(layer.parameters(), 0.03), []
    for _ in range(15):
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(layer(images, logits), truth)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.8 * losses[0]


def by_replica(layer, loss):
    """Run the layer as DataParallel does, with plain tensors in place of its parameters."""
    replica = layer._replicate_for_data_parallel()
    for name, parameter in layer.named_parameters():
        setattr(replica, name, parameter.clone())
    return torch.autograd.grad(loss(replica), list(layer.parameters()))


def with_numbers(layer, numbers):
    return lambda *inputs: torch.func.functional_call(layer, numbers, inputs)


def by_functional_call(layer, loss):
    numbers = {name: x.detach().requires_grad_() for name, x in layer.named_parameters()}
    return torch.autograd.grad(loss(with_numbers(layer, numbers)), list(numbers.values()))


def by_func_grad(layer, loss):
    numbers = {name: x.detach() for name, x in layer.named_parameters()}
    return torch.func.grad(lambda numbers: loss(with_numbers(layer, numbers)))(numbers).values()


@pytest.mark.parametrize("differentiate", [by_replica, by_functional_call, by_func_grad])
@pytest.mark.parametrize("weights", ["scalar", "class", "matrix"])
def test_gradients_do_not_depend_on_how_the_layer_is_called(differentiate, weights):
    images, logits, truth = batch()
    layer = DenseCRF(K, weights=weights, learn=EVERYTHING)

    def loss(run):
        return torch.nn.functional.nll_loss(run(images, logits), truth)

    want = torch.autograd.grad(loss(layer), list(layer.parameters()))
    for got, value in zip(differentiate(layer, loss), want, strict=True):
        assert torch.equal(got, value)


@pytest.mark.parametrize("outer", [torch.sum, torch.linalg.vector_norm])
def test_a_second_derivative_is_refused_and_not_taken_as_zero(outer):
    images, logits, _ = batch()
    logits.requires_grad_()
    loss = outer(DenseCRF(K)(images, logits)) + logits.square().sum()
    (slope,) = torch.autograd.grad(loss, logits, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(slope.square().sum(), logits)
