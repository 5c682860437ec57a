"""Reconstructs a video or a camera frame by frame, and saves the pictures as a lossless video.

python examples/live.py lab.onnx speckle.avi pictures.avi
python examples/live.py lab.onnx /dev/video0 pictures.avi v4l2

A camera is named as FFmpeg names it: `video=NAME` with dshow on Windows, and `0` with avfoundation
on macOS. Ctrl-C ends the recording. With a camera maker's own library, pass its arrays to `model`.
"""

import sys
from contextlib import suppress

import av
import numpy as np

import scatterbench as sb

model_file, source, out, *driver = sys.argv[1:]
model = sb.load_model(model_file)

with (
    av.open(source, format=driver[0] if driver else None) as camera,
    open(out, "xb") as file,  # noqa: PTH123
    av.open(file, "w") as film,
    suppress(KeyboardInterrupt),
):
    stream = film.add_stream("ffv1", rate=camera.streams.video[0].average_rate or 30)
    for number, frame in enumerate(camera.decode(video=0)):
        grey = frame.format.name.startswith("gray")
        picture = model(frame.to_ndarray() if grey else frame.to_ndarray(format="rgb24"))
        kind = "gray16le" if picture.ndim == 2 else "rgb48le"
        if number == 0:
            stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            stream.codec_context.pix_fmt = "gray16le" if picture.ndim == 2 else "gbrp16le"
        levels = np.rint(picture * 65535).astype(np.uint16)
        film.mux(stream.encode(av.VideoFrame.from_ndarray(levels, kind)))
    film.mux(stream.encode())
