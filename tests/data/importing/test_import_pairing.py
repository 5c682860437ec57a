"""Files pair rightly or are refused, and no refusal advises a flag that would pair them wrongly."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from data.lab_files import assert_holds, noise, save
from scatterbench import score
from scatterbench.data.importing.importer import import_dataset
from scatterbench.data.importing.matching.pairing import match_entries
from scatterbench.data.importing.reader import FileEntry
from scatterbench.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")
X, Y = noise(12, (14, 20)), noise(12, (14, 20), seed=1)


def refusal(speckle="x", target="y", **options):
    with pytest.raises(InputError) as raised:
        import_dataset("lab", speckle, target, **options)
    return str(raised.value)


def stamp(number, seconds=7, spelling="%Y%m%d_%H%M%S"):
    return (datetime(2024, 2, 29, 23, 59, 1) + timedelta(seconds=seconds * number)).strftime(
        spelling
    )


@pytest.mark.parametrize("target", ["y", "y.npy"])
@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("img_{n:03}", "x"),
        ("cam2 ({n})", "x"),
        ("cam_{time}_{n:04}", "x"),
        ("cam_{time}_{n:04}", "x/*_{id}.png"),
        ("{n}_{time}", "x"),
        ("{n}_{time}", "x/{id}_*.png"),
    ],
)
def test_numbers_under_a_prefix_or_beside_a_timestamp(name, source, target):
    for number, frame in enumerate(X):
        save(f"x/{name.format(n=number, time=stamp(number))}.png", [frame])
    save("y/{}.png", Y, first=0)
    np.save("y.npy", Y)
    import_dataset("lab", source, target)
    assert_holds(X / 255, Y / 255)


def test_words_after_a_timestamp():
    for number, word in enumerate(["cat", "dog", "owl"]):
        save(f"x/cam_{stamp(number)}_fine_{word}.png", [X[number]])
        save(f"y/{word}.png", [Y[number]])
    import_dataset("lab", "x/*_{condition}_{id}.png", "y")
    assert_holds(X[:3] / 255, Y[:3] / 255)


@given(
    count=st.integers(2, 70),
    seconds=st.integers(1, 90),
    starts=st.tuples(st.integers(0, 1), st.integers(0, 1)),
    spelling=st.sampled_from(["%Y%m%d_%H%M%S", "%Y-%m-%d %H-%M-%S", "%d.%m.%Y %I.%M.%S"]),
    skip=st.booleans(),
)
def test_no_pair_is_wrong_however_the_camera_counts(count, seconds, starts, spelling, skip):
    names = (
        [f"cam {stamp(n, seconds, spelling)} {n + starts[0]:04}" for n in range(count)],
        [f"slm_{n + starts[1]}" for n in range(count)],
    )
    sides = [
        [FileEntry(Path(f"{side}/{n}"), None, {"id": name}) for n, name in enumerate(names[side])]
        for side in (0, 1)
    ]
    try:
        matches = match_entries(*sides, "speckle", [], skip)
    except InputError as error:
        assert "--skip-unpaired" not in str(error)
        assert starts[0] != starts[1] or spelling.startswith("%d")
    else:
        pairs = [
            (a.path.name, b.path.name)
            for m in matches
            for a, b in zip(m.inputs, m.targets, strict=True)
        ]
        assert sorted(pairs) == sorted((str(n), str(n)) for n in range(count))


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(
    ("speckle", "target", "sources"),
    [
        ("x/{}.png", "y/{}.png", ()),
        ("x/img{}.png", "y/img{}.png", ()),
        ("x/cam_{}.png", "y/slm_{}.png", ()),
        ("x/train/{}.png", "y/train/{}.png", ("x/{split}", "y/{split}")),
        ("x/clip/{}.png", "y/clip/{}.png", ("x/{id}", "y/{id}")),
    ],
)
def test_ranges_that_are_off_by_one(speckle, target, sources, skip):
    save(speckle, X, first=1)
    save(target, Y, first=0)
    message = refusal(*sources, skip_unpaired=skip)
    assert "1 to 12, and the targets 0 to 11: they are off by one" in message
    assert "--" not in message


def test_a_recording_that_stopped_early_may_be_off_by_one_too():
    save("x/{}.png", X[:7], first=1)
    save("y/{}.png", Y, first=0)
    assert "off by one" in refusal(skip_unpaired=True)


def test_a_dark_first_frame_is_left_out_only_on_request():
    save("x/{}.png", [0 * X[0], *X], first=0)
    save("y/{}.png", Y)
    assert ("0 to 12" in refusal(), "--" in refusal()) == (True, False)
    import_dataset("lab", "x", "y", skip_unpaired=True)
    assert_holds(X / 255, Y / 255)


@pytest.mark.parametrize("skip", [False, True])
def test_a_counter_beside_another_name_is_not_taken_for_the_object(skip):
    for number, frame in enumerate(X):
        save(f"x/{number // 3}_{number}.png", [frame])
    save("y/{}.png", Y[:4], first=0)
    assert "is id 0_0" in refusal(skip_unpaired=skip)


@pytest.mark.parametrize("target", ["y", "y.npy", "parts"])
@pytest.mark.parametrize(
    "names",
    [
        ["part1", "part2", "part3"],
        ["rec", "rec_X2", "rec_X3"],
        ["rec", "rec@0001", "rec@0002"],
        ["MMStack_Pos0.ome", "MMStack_Pos0_1.ome", "MMStack_Pos0_2.ome"],
    ],
)
def test_a_recording_in_several_files_is_one_stack(names, target):
    for folder in ("x", "parts"):
        Path(folder).mkdir()
    for name, part in zip(names, np.split(X, [6, 11]), strict=True):
        tifffile.imwrite(f"x/{name}.tif", part, metadata={"axes": "TYX"})
    save("y/{}.png", Y)
    np.save("y.npy", Y)
    np.save("parts/1.npy", Y[:9])
    np.save("parts/2.npy", Y[9:])
    import_dataset("lab", "x", target)
    assert_holds(X / 255, Y / 255)
    Path(f"x/{names[1]}.tif").unlink()
    assert "--" not in refusal(target=target, replace=True) or target == "parts"


def test_the_parts_of_an_ome_recording_are_each_read_once():
    Path("x").mkdir()
    parts = "".join(
        f'<TiffData FirstT="{6 * n}" PlaneCount="6"><UUID FileName="{n}.ome.tif">urn:uuid:{n}'
        "</UUID></TiffData>"
        for n in range(2)
    )
    for n, part in enumerate(np.split(X, 2)):
        header = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{n}"><Image ID="Image:0"><Pixels SizeX="20" '
            f'SizeY="14" SizeC="1" SizeZ="1" SizeT="12" Type="uint8" DimensionOrder="XYCZT">{parts}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(f"x/{n}.ome.tif", part, description=header, metadata=None)
    np.testing.assert_array_equal(score("x", X).scores["psnr"], score(X, X).scores["psnr"])


def test_only_a_command_that_has_sequences_advises_them():
    save("x/{}.npy", [X[:6], X[6:]])
    save("y/{}.png", Y[:2])
    assert "--sequences" in refusal()
    with pytest.raises(InputError, match=r"Unequal counts[^-]*$"):
        score("x", "y")


@pytest.mark.parametrize("target", ["numbers", "times", "y.npy"])
@pytest.mark.parametrize(
    ("spelling", "seconds"),
    [
        ("%Y%m%d_%H%M%S", 1),
        ("cam %Y-%m-%d %H-%M-%S", 2),
        ("%Y-%m-%dT%H.%M.%S", 7),
        ("%H%M%S", 1),
        ("%H_%M_%S_%f", 0.04),
        ("%Y%m%d%H%M%S%f", 0.5),
        ("1709251%j.%f", 0.04),
    ],
)
def test_times_do_not_say_what_a_frame_shows(spelling, seconds, target):
    for n in range(12):
        # The camera is a step behind the display, and both miss a beat.
        save(f"x/{stamp(n + 1 + (n > 8), seconds, spelling)}.png", [X[n]])
        save(f"times/{stamp(n + 2 * (n > 9), seconds, spelling)}.png", [Y[n]])
    save("numbers/{}.png", Y)
    np.save("y.npy", Y)
    assert "named by times" in refusal(target=target, skip_unpaired=True)


def test_the_same_times_on_both_sides_pair():
    for n in range(12):
        save(f"x/{stamp(n)}.png", [X[n]])
        save(f"y/{stamp(n)}.png", [Y[n]])
    import_dataset("lab", "x", "y")
    assert_holds(X / 255, Y / 255)


@pytest.mark.parametrize("name", ["20240229_{:06}", "2024-02-29-{:02}", "20240229_235901_{:03}"])
def test_a_counter_after_a_date_is_no_time(name):
    save(f"x/{name}.png", X[:11])
    save("y/{}.png", Y)
    import_dataset("lab", "x", "y", skip_unpaired=True)
    assert_holds(X[:11] / 255, Y[:11] / 255)


def test_a_field_is_advised_only_where_it_could_help():
    for name in ("x/{}.png", "x/{}.tif", "one/in/{}.png", "two/a/b/{}.png", "two/a/c/{}.png"):
        save(name, X[:3])
    save("y/{}.png", Y[:3])
    assert refusal().endswith("name one type of file, as in '*.tif'.")
    assert refusal("one").endswith("Name one of its folders (in).")
    assert "{condition} for media" in refusal("two/a")
    for source in ("two/{condition}", "two/{condition}/*/{id}.png"):
        assert "{condition} for" not in refusal(source)


def test_arrays_in_memory_have_no_file_to_name():
    with pytest.raises(InputError, match="The reconstructions are float32 from 0 to 2550,"):
        score(10.0 * X, Y)
