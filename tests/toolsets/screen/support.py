import io

from PIL import Image

KEY = "k-81c2-zebra"
RED, GREEN = (255, 0, 0), (0, 255, 0)


def at(left, top, width=40, height=40, more=""):
    """A style that puts an element there, in CSS pixels."""
    box = f"left:{left}px;top:{top}px;width:{width}px;height:{height}px"
    return f'style="position:absolute;box-sizing:border-box;margin:0;{box};{more}"'


def picture(result):
    (png,) = result.images
    return Image.open(io.BytesIO(png))


def where(image, colour):
    """The box around the pixels of about that colour, or None."""
    near = [
        band.point(lambda v, c=c: 255 * (abs(v - c) < 90))
        for band, c in zip(image.split(), colour, strict=True)
    ]
    return Image.merge("RGB", near).convert("L").point(lambda v: 255 * (v == 255)).getbbox()


def middle(image, colour):
    left, top, right, bottom = where(image, colour)
    return (left + right) // 2, (top + bottom) // 2
