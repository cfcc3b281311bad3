"""What a recovery may find of a detector, and allow for."""

import enum


class Remark(enum.IntFlag):
    OFFSET = enum.auto()
    DRIFT = enum.auto()
    UNEVEN_NOISE = enum.auto()
    INVERTED = enum.auto()


WORDS = {
    Remark.OFFSET: "an offset removed",
    Remark.DRIFT: "a drift removed",
    Remark.UNEVEN_NOISE: "bright readings taken as noisier",
    Remark.INVERTED: "the readings fall with light",
}
