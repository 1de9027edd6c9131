"""The pictures of one split, and random rooms and displays made from them."""

from collections import defaultdict
from pathlib import Path

import cv2

from sonolens.vision.geometry import Array, Size, fill, size_of
from sonolens_training.data import Scan, read_backgrounds, read_scans, small_picture
from sonolens_training.synthesis.draw import Rng, chance, pick, random_crop, toned
from sonolens_training.synthesis.interface import Display, display_size, other_display, scanner_display
from sonolens_training.synthesis.tissue import idle_scan, rendered_volume, stored_outline, varied_scan

OTHER_MODALITIES = ("xray", "ct", "mri")


class Library:
    def __init__(self, folder: Path, *splits: str) -> None:
        self.scans = read_scans(folder, *splits)
        self.rooms = read_backgrounds(folder, "room", *splits)
        self.other_screens = read_backgrounds(folder, "other_screen", *splits)
        if not (self.scans and self.rooms and self.other_screens):
            raise ValueError(f"{folder} needs scans, rooms and other screens in its {' and '.join(splits)} split")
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
        desktop = small_picture(pick(rng, self.other_screens).path) if chance(rng, 0.16) else None
        if desktop is not None and chance(rng, 0.5):  # a bright one
            desktop = cv2.convertScaleAbs(
                toned(desktop, 0.6, 1 + rng.normal(0, 0.25, 3)), alpha=0.4, beta=rng.uniform(60, 150)
            )
        size = display_size(rng, long_side_px)
        if kind > 0.95:  # a 3D render: a face, in flesh tones
            return Display(
                scanner_display(
                    rng,
                    size,
                    lambda box: rendered_volume(rng, self.room(rng, box, 0.15)),
                    grid=(1, 1),
                    may_be_bare=False,
                ).image
            )
        if kind > 0.91:  # an idle probe: an interface around next to nothing
            return Display(
                scanner_display(rng, size, lambda box: idle_scan(rng, box), grid=(1, 1), may_be_bare=False).image
            )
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


def display_of(rng: Rng, scan: Scan, picture: Array, long_side_px: int) -> tuple[Display, float]:
    """One scan on a display, and the share of the display's height that it takes. A screenshot is its own display."""
    if scan.native_screen:
        return Display(picture), 1.0
    heights_px = []

    def draw_scan(box: Size) -> tuple[Array, Array]:
        heights_px.append(box[1])  # thumbnails come first, and the scan itself last
        area = stored_outline(scan.path) / size_of(small_picture(scan.path)) * box
        return cv2.resize(picture, box, interpolation=cv2.INTER_LINEAR), fill(area, box)

    size = long_side_px, int(long_side_px / pick(rng, [5 / 4, 4 / 3, 16 / 10, 16 / 9]))
    return scanner_display(rng, size, draw_scan, grid=(1, 1)), heights_px[-1] / size[1]
