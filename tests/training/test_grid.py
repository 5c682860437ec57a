import torch
from hypothesis import given
from hypothesis import strategies as st

import scatterbench as sb

sizes = st.tuples(st.integers(2, 40), st.integers(2, 40))


@given(sizes, sizes, st.sampled_from([1, 4, 16]))
def test_a_target_comes_back_exactly_and_the_speckle_is_never_shrunk(speckle, target, multiple):
    grid = sb.Grid(sb.Geometry(speckle, target), multiple)
    image = torch.rand(2, 1, *target, generator=torch.Generator().manual_seed(0))
    placed = grid.place_signed(image)
    assert placed.shape[2:] == grid.place(torch.zeros(1, 1, *speckle)).shape[2:] == grid.shape
    assert all(
        side % multiple == 0 and side >= own for side, own in zip(grid.shape, speckle, strict=True)
    )
    assert torch.allclose(grid.output_signed(placed), image, atol=1e-3)
