"""The pictures of one split, and random rooms and displays made from them."""

from collections import defaultdict
from pathlib import Path

import cv2

from sonolens.vision.geometry import Array, Size, fill, size_of
from sonolens_training.data import read_backgrounds, read_scans, small_picture
from sonolens_training.synthesis.draw import Rng, chance, pick, random_crop
from sonolens_training.synthesis.interface import Display, display_size, other_display, scanner_display
from sonolens_training.synthesis.tissue import stored_outline, varied_scan

OTHER_MODALITIES = ("xray", "ct", "mri")


class Library:
    def __init__(self, folder: Path, split: str) -> None:
        self.scans = read_scans(folder, split)
        self.rooms = read_backgrounds(folder, "room", split)
        self.other_screens = read_backgrounds(folder, "other_screen", split)
        if not (self.scans and self.rooms and self.other_screens):
            raise ValueError(f"{folder} needs scans, rooms and other screens in its {split} split")
        self._screenshots = [scan for scan in self.scans if scan.native_screen] or self.scans
        self._interfaces = [scan for scan in self._screenshots if scan.rqz is None] or self._screenshots
        self._lookalikes = [other for other in self.other_screens if other.category in OTHER_MODALITIES]
        by_view = defaultdict(list)  # so that a large source does not crowd out the rest
        for scan in self.scans:
            if not scan.native_screen or scan.rqz is not None:
                by_view[scan.view].append(scan.path)
        self._families = [paths for paths in by_view.values() for _ in range(round(len(paths) ** 0.5))]

    def room(self, rng: Rng, size: Size, least_share: float = 0.35) -> Array:
        return random_crop(rng, small_picture(pick(rng, self.rooms).path), size, least_share)

    def ultrasound_display(self, rng: Rng, long_side_px: int) -> Display:
        kind = rng.random()
        if kind < 0.07:  # a real interface: its lit parts are not all scan area
            return Display(small_picture(pick(rng, self._interfaces).path))
        if kind < 0.2:  # a frame that fills the display
            scan = pick(rng, self._screenshots if chance(rng, 0.6) else self.scans)
            picture = small_picture(scan.path)
            has_interface = scan.native_screen and scan.rqz is None
            return Display(picture, None if has_interface else fill(stored_outline(scan.path), size_of(picture)))
        desktop = small_picture(pick(rng, self.other_screens).path) if chance(rng, 0.12) else None
        size = display_size(rng, long_side_px)
        return scanner_display(
            rng, size, lambda box: varied_scan(rng, pick(rng, pick(rng, self._families)), box), desktop
        )

    def other_display(self, rng: Rng, long_side_px: int) -> Display:
        size = display_size(rng, long_side_px)
        if self._lookalikes and chance(rng, 0.15):  # another modality in a scanner-like interface

            def radiograph(box: Size) -> tuple[Array, Array]:
                picture = random_crop(rng, small_picture(pick(rng, self._lookalikes).path), box, 0.8)
                return picture, cv2.inRange(picture, (0, 0, 0), (255, 255, 255))

            return Display(scanner_display(rng, size, radiograph).image)
        picture = small_picture(pick(rng, self.other_screens if chance(rng, 0.45) else self.rooms).path)
        return other_display(rng, size, random_crop(rng, picture, size, 0.6))
