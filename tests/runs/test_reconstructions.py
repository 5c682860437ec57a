import shutil

import numpy as np
import pytest

import scatterbench as sb


def psnr(frames, targets):
    return -10 * np.log10(((frames - sb.as_float(targets)) ** 2).mean(axis=(1, 2)))


def test_a_run_gives_its_images_and_their_scores(empty_cache):
    runs = sb.run("mean-image", "fidelity", preset="smoke", progress=False)
    given = sb.evaluate(lambda speckle: 3 * speckle, "fidelity", preset="smoke", progress=False)
    data = given.result.protocol.sets["digits"]
    pairs = sb.load_dataset(data.dataset, data.split, preset="smoke")
    for run in (runs[0], given):
        scores = run.scores()
        again = psnr(run.reconstructions("digits"), pairs.target)
        assert again == pytest.approx(scores.psnr.to_numpy(), abs=1e-3)
        assert scores.optical_depth.tolist() == pairs.labels["optical_depth"].tolist()
    assert f"<td>{runs[0].scores().psnr.mean():.4g}</td>" in runs._repr_html_()
    with pytest.raises(sb.InputError, match="Did you mean 'digits'"):
        given.reconstructions("digit")
    shutil.rmtree(empty_cache / "reconstructions")
    with pytest.raises(sb.InputError, match=r"not in the cache.*scatterbench run"):
        runs[0].reconstructions()
