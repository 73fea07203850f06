"""Solar roofs: which homes have one, and what it generates. All the physics is pvlib's."""

from dataclasses import dataclass

from cag_runtime.model.schema import Range, require


@dataclass(frozen=True)
class Solar:
    """A scenario's `solar`. Each roof draws its own value from each range."""

    share: float = 1.0  # Of the homes, that have a roof.
    kwp: Range = Range(3, 6)  # The rating of its panels.
    tilt: Range = Range(20, 45)  # Degrees from the horizontal.
    bearing: Range | None = None  # Degrees clockwise from north. Without it: within 90 of the equator.
    latitude: float | None = None  # Without these two, the place is that of the weather file's header.
    longitude: float | None = None

    def __post_init__(self) -> None:
        require(0 <= self.share <= 1, "share must be from 0 to 1, as 0.3 for 30% of homes")
        require(self.kwp.low > 0 and self.kwp.high <= 1000, "kwp must be over 0 and at most 1000 kilowatts")
        require(self.tilt.low >= 0 and self.tilt.high <= 90, "tilt must be from 0 to 90 degrees")
        require((self.latitude is None) == (self.longitude is None), "give both latitude and longitude")
        require(abs(self.latitude or 0) <= 90, "latitude must be from -90 to 90 degrees")
        require(abs(self.longitude or 0) <= 180, "longitude must be from -180 to 180 degrees")
