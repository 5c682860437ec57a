"""Draws a gallery: the same cases from each source, with the scores beneath."""

from matplotlib.image import BboxImage
from matplotlib.transforms import Bbox, TransformedBbox

from scatterbench.data.pairs import Frames
from scatterbench.report.charts.canvas import Canvas, text_width, words_of, wrapped
from scatterbench.report.charts.chart import Gallery, Strip

# In heights of a line.
GAP, NARROWEST, WIDEST = 0.25, 4, 11


def draw_gallery(canvas: Canvas, gallery: Gallery) -> None:
    """With a column for each method, as is usual, if their names fit. Otherwise with a row."""
    line, size = canvas.line_height, canvas.size
    side = _side(canvas, 1.25 * line, len(gallery.strips))
    words = (word for strip in gallery.strips for word in words_of(strip.name))
    widest = max((text_width(word, size.text) for word in words), default=0)
    cases = [f"Case {case}" for case in gallery.cases]
    names = [strip.name for strip in gallery.strips]
    if side >= max(NARROWEST * line, widest):
        cells = [[(strip, case) for strip in gallery.strips] for case in range(len(cases))]
        _draw_grid(canvas, names, cases, cells, margin=1.25 * line, upright=True)
    else:
        margin = min(max(text_width(name, size.text) for name in names), size.width / 4) + line / 2
        cells = [[(strip, case) for case in range(len(cases))] for strip in gallery.strips]
        _draw_grid(canvas, cases, names, cells, margin, upright=False)


def _side(canvas: Canvas, margin: float, columns: int) -> float:
    gap = GAP * canvas.line_height
    return min((canvas.size.width - margin + gap) / columns - gap, WIDEST * canvas.line_height)


def _draw_grid(
    canvas: Canvas,
    columns: list[str],
    rows: list[str],
    cells: list[list[tuple[Strip, int]]],
    margin: float,
    upright: bool,
) -> None:
    """`upright` turns the rows' names on end."""
    line, text, gap = canvas.line_height, canvas.size.text, GAP * canvas.line_height
    side = _side(canvas, margin, len(columns))
    spare = canvas.size.width - margin + gap - len(columns) * (side + gap)
    lefts = [spare / 2 + margin + column * (side + gap) for column in range(len(columns))]
    headings = [wrapped(name, side, text) for name in columns]
    canvas.height = line * max(map(len, headings)) + gap
    for left, lines in zip(lefts, headings, strict=True):
        for index, words in enumerate(reversed(lines)):
            y = gap - canvas.height + (index + 0.5) * line
            canvas.text(left + side / 2, y, words, ha="center")
    for name, row in zip(rows, cells, strict=True):
        shapes = [strip.pictures.shape for strip, _ in row]
        tall = side * min(1, max(shape[1] / shape[2] for shape in shapes))
        lines = [name] if upright else wrapped(name, margin - line / 2 + 0.01, text)
        tall = max(tall, len(lines) * line)
        middle = -canvas.height - tall / 2
        if upright:
            canvas.text(lefts[0] - 0.7 * line, middle, name, ha="center", rotation=90)
        for index, words in enumerate([] if upright else lines):
            y = middle + ((len(lines) - 1) / 2 - index) * line
            canvas.text(lefts[0] - 0.4 * line, y, words, ha="right")
        canvas.height += tall
        scores = [wrapped(s.scores[case], side, text) if s.scores else [] for s, case in row]
        for left, (strip, case), score in zip(lefts, row, scores, strict=True):
            _draw_picture(canvas, strip.pictures[case], left + side / 2, middle, side)
            for index, words in enumerate(score):
                y = -canvas.height - (index + 0.6) * line
                canvas.text(left + side / 2, y, words, ha="center")
        canvas.height += line * max(map(len, scores)) + 1.2 * gap


def _draw_picture(canvas: Canvas, picture: Frames, x: float, y: float, side: float) -> None:
    height, width = (side * length / max(picture.shape[:2]) for length in picture.shape[:2])
    box = Bbox.from_bounds(x - width / 2, y - height / 2, width, height)
    image = BboxImage(TransformedBbox(box, canvas.points), interpolation="auto")
    image.set_data(picture if picture.ndim == 3 else picture[..., None].repeat(3, axis=2))
    canvas.figure.add_artist(image)
