"""Drawing a synthetic person as a camera sees them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from reid_core.data.images import encode_jpeg

WIDTH, HEIGHT = 64, 128

Colour = tuple[int, ...]

# Few colours, so that many people dress alike and details decide.
CLOTHES = [
    (30, 30, 35), (225, 225, 220), (125, 125, 130), (40, 55, 110), (80, 130, 195),
    (185, 45, 45), (55, 130, 75), (220, 190, 70), (135, 95, 60), (205, 125, 165),
]  # fmt: skip
SKINS = [(240, 205, 175), (205, 155, 115), (150, 105, 70), (95, 65, 45)]
HAIRS = [(25, 20, 20), (90, 55, 30), (205, 175, 105), (165, 165, 165)]


def _shade(rng: Generator, palette: list[tuple[int, int, int]]) -> Colour:
    colour = rng.choice(palette) + rng.integers(-12, 13, 3)
    return tuple(np.clip(colour, 0, 255).tolist())


@dataclass(frozen=True)
class Person:
    skin: Colour
    hair: Colour
    top: Colour
    trim: Colour
    bottom: Colour
    shoes: Colour
    bag: Colour | None
    pattern: str
    legwear: str
    long_sleeves: bool
    long_hair: bool
    half_width: float
    stature: float

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(
            skin=_shade(rng, SKINS),
            hair=_shade(rng, HAIRS),
            top=_shade(rng, CLOTHES),
            trim=_shade(rng, CLOTHES),
            bottom=_shade(rng, CLOTHES),
            shoes=_shade(rng, CLOTHES),
            bag=_shade(rng, CLOTHES) if rng.random() < 0.4 else None,
            pattern=str(rng.choice(["plain", "stripes", "band", "logo", "jacket"])),
            legwear=str(rng.choice(["trousers", "trousers", "shorts", "skirt"])),
            long_sleeves=rng.random() < 0.5,
            long_hair=rng.random() < 0.35,
            half_width=rng.uniform(9, 15),
            stature=rng.uniform(0.86, 1),
        )


@dataclass(frozen=True)
class Camera:
    cast: tuple[float, ...]
    wall: Colour
    floor: Colour
    horizon: float
    blur: float

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(
            cast=tuple(rng.uniform(0.8, 1.2, 3) * rng.uniform(0.8, 1.1)),
            wall=tuple(rng.integers(60, 200, 3).tolist()),
            floor=tuple(rng.integers(70, 160, 3).tolist()),
            horizon=rng.uniform(40, 90),
            blur=rng.uniform(0.5, 1.1),
        )


def photograph(person: Person, camera: Camera, seed: list[int]) -> bytes:
    """Return one JPEG, with its own pose, framing, clutter, occlusion, light and noise."""
    rng = np.random.default_rng(seed)
    scene = Image.new("RGB", (WIDTH, HEIGHT), camera.wall)
    pen = ImageDraw.Draw(scene)
    pen.rectangle((0, camera.horizon + rng.uniform(-8, 8), WIDTH, HEIGHT), camera.floor)
    for x, y in rng.uniform((-10, -10), (WIDTH, 70), (2, 2)):
        pen.rectangle((x, y, x + rng.uniform(4, 18), y + rng.uniform(8, 40)), _shade(rng, CLOTHES))

    zoom = person.stature * rng.uniform(0.92, 1.06)
    size = round(WIDTH * zoom * rng.uniform(0.85, 1.05)), round(HEIGHT * zoom)
    figure = _figure(person, rng).rotate(rng.uniform(-4, 4)).resize(size)
    left = (WIDTH - size[0]) // 2 + int(rng.integers(-6, 7))
    scene.paste(figure, (left, HEIGHT - size[1] + int(rng.integers(-5, 4))), figure)
    if rng.random() < 0.25:
        x, y = rng.uniform(-10, 45), rng.uniform(55, 105)
        pen.rectangle((x, y, x + rng.uniform(18, 40), HEIGHT), _shade(rng, CLOTHES))

    pixels = np.asarray(scene.filter(ImageFilter.GaussianBlur(camera.blur))) * np.array(camera.cast)
    pixels = pixels * rng.uniform(0.85, 1.15) + rng.uniform(-6, 6, pixels.shape)
    return encode_jpeg(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), 85)


def _figure(person: Person, rng: Generator) -> Image.Image:
    figure = Image.new("RGBA", (WIDTH, HEIGHT))
    pen = ImageDraw.Draw(figure)
    middle, half = WIDTH / 2, person.half_width
    from_front = rng.random() < 0.5
    for side in (-1, 1):
        hip = (middle + side * half / 2, 66.0)
        foot = (hip[0] + side * rng.uniform(-3, 8), 120 - rng.uniform(0, 5))
        leg = person.bottom if person.legwear == "trousers" else person.skin
        pen.line([hip, foot], leg, round(half * 0.75))
        pen.line([hip, ((hip[0] + foot[0]) / 2, 91)], person.bottom, round(half * 0.9))
        pen.ellipse((foot[0] - 6, foot[1] - 3, foot[0] + 6, foot[1] + 5), person.shoes)
        shoulder = (middle + side * (half + 1), 27.0)
        hand = (shoulder[0] + side * rng.uniform(-1, 8), 66 - rng.uniform(0, 8))
        pen.line([shoulder, hand], person.top if person.long_sleeves else person.skin, 5)
        pen.line([shoulder, ((2 * shoulder[0] + hand[0]) / 3, 41)], person.top, 7)
    left, right = middle - half, middle + half
    if person.legwear == "skirt":
        pen.polygon([(left, 64), (right, 64), (right + 5, 96), (left - 5, 96)], person.bottom)
    pen.rounded_rectangle((left, 24, right, 68), 4, person.top)
    trims: dict[str, list[tuple[float, float, float, float]]] = {
        "stripes": [(left, y, right, y + 3) for y in range(30, 64, 9)],
        "band": [(left, 38, right, 50)],
        "logo": [(middle - 5, 35, middle + 5, 47)] if from_front else [],
        "jacket": [(middle - 3, 25, middle + 3, 68)] if from_front else [],
    }
    for box in trims.get(person.pattern, []):
        pen.rectangle(box, person.trim)
    if person.bag:
        edge = left - 8 if from_front else right - 3
        pen.rounded_rectangle((edge, 52, edge + 11, 72), 2, person.bag)
    pen.ellipse((middle - 8, 3, middle + 8, 34 if person.long_hair else 21), person.hair)
    pen.ellipse((middle - 5, 9 if from_front else 19, middle + 5, 25), person.skin)
    return figure
