"""The ways in which a simulated scan looks different while its anatomy stays the same."""

from enum import StrEnum


class PictureChange(StrEnum):
    CONTRAST = "contrast"
    DARKER = "darker"
    DENOISED = "denoised"
    MOTION = "motion"
    BLUR = "blur"
    NOISE = "noise"
    SCALE = "scale"


DEFAULT_PICTURE_CHANGES = (
    PictureChange.CONTRAST,
    PictureChange.DARKER,
    PictureChange.DENOISED,
    PictureChange.MOTION,
)
MEANINGS = {
    PictureChange.CONTRAST: "grey matter is darker against white, as with another protocol",
    PictureChange.DARKER: "the structures alone are slightly darker, as with a change of tissue",
    PictureChange.DENOISED: "the scan is denoised and sharpened, as by a new reconstruction",
    PictureChange.MOTION: "the head nods twice during the scan",
    PictureChange.BLUR: "the scan is less sharp",
    PictureChange.NOISE: "the scan is noisier",
    PictureChange.SCALE: "the whole picture is larger, as after the gradients are recalibrated",
}
