import copy
import warnings

import pytest
import torch

import scatterbench as sb

pytestmark = pytest.mark.usefixtures("toy")


def evaluate(model, **options):
    return sb.evaluate(model, "toy", preset="smoke", device="cpu", progress=False, **options)


def test_a_function_is_scored_afresh_each_time():
    for offset, psnr in ((0.09, 40), (0.099, 60)):
        run = evaluate(lambda speckle, offset=offset: speckle.numpy() - offset, name="mine")
        assert sb.load_result(run.path).sets["test"].summary["psnr"].mean == pytest.approx(
            psnr, abs=0.01
        )


def test_a_module_is_scored_in_eval_mode_and_left_as_it_was():
    network = torch.nn.Sequential(torch.nn.Conv2d(1, 1, 1), torch.nn.Dropout(0.5))
    torch.nn.init.ones_(network[0].weight)
    torch.nn.init.constant_(network[0].bias, -0.09)
    generator = torch.get_rng_state()
    result = evaluate(network).result
    assert result.sets["test"].summary["psnr"].mean == pytest.approx(40, abs=0.01)
    assert (result.training.parameters, result.method.uses) == (2, ["outside training"])
    assert network.training
    assert torch.equal(torch.get_rng_state(), generator)


def test_unnamed_models_keep_their_own_results_and_torchscript_is_scored():
    with warnings.catch_warnings(action="ignore"):
        runs = [evaluate(torch.jit.script(torch.nn.Conv2d(1, 1, 1))) for _ in range(2)]
    assert runs[0].path != runs[1].path
    assert [run.result.timing.inference_parameters for run in runs] == [2, 2]


def test_a_function_that_raises_is_a_failed_run():
    run = evaluate(lambda speckle: 1 / 0)
    assert run.status == "failed"
    assert "ZeroDivisionError" in run.result.error


def test_a_network_inside_a_function_runs_in_eval_mode_and_is_left_as_it_was():
    network = torch.nn.Sequential(torch.nn.BatchNorm2d(1, eps=1e-9), torch.nn.Dropout(0.5))
    network[0].running_mean.fill_(0.09)
    before, threads = copy.deepcopy(network.state_dict()), torch.get_num_threads()
    result = evaluate(lambda speckle: network(speckle)).result
    assert result.sets["test"].summary["psnr"].mean == pytest.approx(40, abs=0.01)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert [module.training for module in network.modules()] == [True] * 3
    assert torch.get_num_threads() == threads


def test_a_function_gets_the_checks_of_a_run():
    assert "from 0 to 255" in evaluate(lambda speckle: 255 * (speckle - 0.1)).result.error
