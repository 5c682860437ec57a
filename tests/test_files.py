import os
import threading
from pathlib import Path

import pytest

from scatterbench.files import replacing, write_text
from support import needs_posix


def test_a_failed_write_leaves_the_old_file_and_no_litter():
    write_text(Path("board"), "old")
    with pytest.raises(OSError, match="full"), replacing(Path("board")) as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("board", "old")]


@needs_posix
def test_links_and_pipes_are_written_through():
    Path("link").symlink_to("real")
    write_text(Path("link"), "text")
    assert (Path("link").is_symlink(), Path("real").read_text()) == (True, "text")
    os.mkfifo("pipe")
    threading.Thread(target=write_text, args=(Path("pipe"), "piped"), daemon=True).start()
    assert (Path("pipe").read_text(), Path("pipe").is_fifo()) == ("piped", True)
