"""The test split's scans on displays, and photos of those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from sonolens.vision.geometry import Size
from sonolens_training.data import Scan, read_picture
from sonolens_training.synthesis.interface import Display
from sonolens_training.synthesis.library import Library, display_of
from sonolens_training.synthesis.photos import Photo, paper_photo, phone_photo

HD: Size = (1280, 720)


@dataclass(frozen=True)
class Case:
    scan: Scan
    display: Display
    height_share: float  # of the display that the scan takes
    library: Library
    number: int

    def by_phone(self, size: Size = HD) -> Photo:
        rng = np.random.default_rng([1, self.number])
        return phone_photo(rng, self.display.image, self.library.room(rng, size))

    def by_paper(self) -> Photo:
        rng = np.random.default_rng([2, self.number])
        return paper_photo(rng, self.display.image, self.library.room(rng, HD), self.library.room(rng, (640, 480)))


def cases_of(library: Library, scans: Sequence[Scan]) -> Iterator[Case]:
    for number, scan in enumerate(tqdm(scans, disable=None)):
        yield Case(
            scan, *display_of(np.random.default_rng([0, number]), scan, read_picture(scan.path), 1024), library, number
        )
