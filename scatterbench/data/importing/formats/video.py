"""AVI, MP4 and MOV files, decoded by FFmpeg a frame at a time."""

from collections.abc import Callable, Iterator
from typing import IO, Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from scatterbench.data.importing.formats.display import ORIENTATIONS, Display
from scatterbench.data.importing.formats.limits import MAX_FRAME_PIXELS, UnusableError, check_frames
from scatterbench.data.pairs import Frames

# FFmpeg would also open playlists, and whatever they point to.
_OPTIONS = {"format_whitelist": "avi,mov", "max_pixels": str(2 * MAX_FRAME_PIXELS)}
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# A film of the limited range, 16 to 235, strays this far on a smaller share of its pixels.
FAR_BELOW, FAR_ABOVE = 8, 245
LOSSY_STRAYS, LOSSLESS_STRAYS = 0.1, 0.001
# A wait of this many usual ones is no jitter of the clock.
GAP = 1.5


def video_frames(file: IO[bytes], display: Display, gap: Callable[[int], None]) -> Iterator[Frames]:
    """Each frame. `gap` is told how many come before the first gap in their timestamps."""
    with av.open(file, "r", options=_OPTIONS) as container:
        if (stream := container.streams.best("video")) is None:
            raise UnusableError("it is truncated, or holds no video")
        if (codec := stream.codec_context) is None:
            raise UnusableError("its codec is unknown to FFmpeg. Save it uncompressed, or as FFV1")
        check_frames(stream.frames, (codec.height, codec.width), 1)
        converter, count = VideoReformatter(), 0
        for packet in _whole_packets(container, stream, gap):
            for frame in packet.decode():
                if frame.is_corrupt:
                    raise UnusableError(f"its frame {count + 1:,} is damaged")
                # A header need not state the length.
                check_frames(count := count + 1, (frame.height, frame.width), 1)
                _settle_range(frame, codec.codec.lossy, display)
                yield display.upright(_pixels(frame, converter, display), _orientation(frame))
        if not count:
            raise UnusableError("it is truncated, or holds no frames")


def _whole_packets(container: Any, stream: Any, gap: Callable[[int], None]) -> Iterator[Any]:
    """FFmpeg reads a cut-off film as a shorter one, and closes up where a frame was dropped."""
    # An AVI header counts ticks of its clock. An MP4 file lists the packets that are to be shown.
    in_ticks, indexed, ticks = container.format.name == "avi", len(stream.index_entries), []
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise UnusableError("it is truncated")
        if packet.size:
            ticks.append(packet.dts if in_ticks else packet.pts)
        yield packet
    before, last = [-1, -1, *ticks][-2:]
    if 2 * last - before < stream.frames if in_ticks else len(ticks) < indexed:
        raise UnusableError("it is truncated")
    waits = np.diff(sorted(ticks))
    if waits.size and (late := waits > GAP * np.quantile(waits, 0.5, method="lower")).any():
        gap(int(late.argmax()) + 1)


def _pixels(frame: Any, converter: VideoReformatter, display: Display) -> Frames:
    stored = frame.format
    if stored.has_palette:
        indices, argb = frame.to_ndarray()
        return indices if display.keeps_indices(argb[:, 1:]) else argb[:, 1:][indices]
    if stored.name.startswith("gray"):
        return frame.to_ndarray()
    deep = stored.components[0].bits > 8
    rgb = converter.reformat(frame, format="rgb48le" if deep else "rgb24", interpolation=_EXACT)
    if deep and not stored.is_rgb and frame.color_range != ColorRange.JPEG:
        # FFmpeg widens the limited range to a white of 255 × 256.
        return np.rint(rgb.to_ndarray() * (257 / 256)).clip(0, 65535).astype(np.uint16)
    return rgb.to_ndarray()


def _settle_range(frame: Any, lossy: bool, display: Display) -> None:
    """A film that states no range has the limited one, unless a camera wrote counts into it."""
    has_chroma = any(component.is_chroma for component in frame.format.components)
    if frame.format.is_rgb or not has_chroma or frame.color_range != ColorRange.UNSPECIFIED:
        return
    if display.full_range is None:
        as_stored = {"src_color_range": ColorRange.JPEG, "dst_color_range": ColorRange.JPEG}
        luma = frame.to_ndarray(format="gray", **as_stored)
        strays = np.mean((luma < FAR_BELOW) | (luma > FAR_ABOVE))
        display.full_range = bool(strays > (LOSSY_STRAYS if lossy else LOSSLESS_STRAYS))
    if display.full_range:
        display.remark("Kept the stored levels of a film that goes far beyond 16 to 235")
        frame.color_range = ColorRange.JPEG


def _orientation(frame: Any) -> int | None:
    """The EXIF orientation that turns and mirrors as the frame's display matrix does."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    a, b, _, c, d = np.sign(np.frombuffer(bytes(matrix), np.int32)[:5])
    steps = (True, b, c) if a == 0 else (False, d, a)
    return next((tag for tag, known in ORIENTATIONS.items() if known == steps), None)
