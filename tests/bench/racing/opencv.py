"""The work on one photo, for loaders that leave it to their user. OpenCV does it without holding the GIL."""

import math
import random
from typing import Any

import cv2
import numpy as np

from .workloads import CROP_AREA, CROP_RATIO, CROP_TRIES, SIDE

cv2.setNumThreads(0)


def random_crop(pixels: Any) -> Any:
    height, width, _ = pixels.shape
    for _ in range(CROP_TRIES):
        area = height * width * random.uniform(*CROP_AREA)
        ratio = math.exp(random.uniform(*map(math.log, CROP_RATIO)))
        rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
        if 0 < rows <= height and 0 < columns <= width:
            top, left = random.randint(0, height - rows), random.randint(0, width - columns)
            return pixels[top : top + rows, left : left + columns]
    return pixels


def augmented(jpeg: bytes) -> Any:
    """Resizes without antialiasing."""
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    pixels = cv2.resize(random_crop(pixels), (SIDE, SIDE))
    return cv2.flip(pixels, 1) if random.getrandbits(1) else pixels
