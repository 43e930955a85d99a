"""Where a chart's parts go in the room that it has. The live and the static drawing share this."""

import math
from typing import NamedTuple

from glmwidgets.charts.frames import BarFrame, PlotFrame
from glmwidgets.charts.rulers import LINE, Extent, Ruler, ruler
from glmwidgets.charts.text import fitted, is_number, pixels
from glmwidgets.explanation.local import NO_ESTIMATE

# All lengths are in pixels.
HEIGHT = 253
GAP = 9  # between a tick's text and the plot, as bqplot has it
LIFT, INDENT = 14, 3  # a name above its bar: how far up, and how far in from the plot's edge
_TOP, _BOTTOM, _EDGE = 4, 38, 2
_SLOT, _TALL_SLOT = 15, 34  # the least height of a row; and with the name above the bar
_THICKEST_SLOT = 42  # a few bars do not grow to fill the chart
_SHORTEST_BARS, _BARS_SHARE = 60, 0.25  # the width that the bars keep: at least, and of the chart
_UNREADABLE_BARS = 50  # rather than be narrower, bars leave their numbers to the tooltips
_LENT = 30  # what the bars give up, if that keeps every name whole
DROP = 10  # from a bar's middle to the rule under it, where names are above
_SHORTEST_NAME, _NAME_SHARE = 190, 0.7  # names cut below both of these go above their bars
_SHORTEST_SIDE, _SIDES_SHARE = 64, 0.35  # what words on the right keep, of the room for all words
_USUAL_TEXT = "−0.00000"  # room is kept for this, so that the axis stays put between rows
_NARROW = 260  # a chart no wider has no width to keep in reserve
_SLANTED_SHARE = 0.36  # of a plot's height, for slanted names


class Room(NamedTuple):
    """A chart's width, the height that it would like, and the most that the page gives it."""

    width: int
    height: int
    most_height: float = math.inf


class BarLayout(NamedTuple):
    """Where the parts of a bar chart go."""

    margin: dict[str, int]
    height: int  # which is more than was asked for, if the bars need that
    least_height: int  # below which rows would overprint
    slots: int
    labels: list[str]
    sides: list[str]
    names_above: bool
    x: Ruler

    @property
    def thickness(self) -> float:
        """A bar's share of its row's height."""
        return 0.36 if self.names_above else 0.72


class PlotLayout(NamedTuple):
    """Where the parts of a plot go."""

    margin: dict[str, int]
    x: Ruler
    y: Ruler


def bar_layout(frame: BarFrame, room: Room) -> BarLayout:
    """Numbers get the width that they need, the bars a share, and names the rest."""
    names, sides = [bar.label for bar in frame.bars], [bar.side for bar in frame.bars]
    texts = [bar.text for bar in frame.bars if bar.text]
    usual = _USUAL_TEXT if room.width > _NARROW else ""
    texts_width = pixels([usual, *texts]) + GAP if texts else 0
    longest_name = pixels(name[: frame.longest_label] for name in [*names, *frame.other_labels])
    bars_width = max(_SHORTEST_BARS, round(_BARS_SHARE * room.width))
    for_words = room.width - bars_width - texts_width - 2 * (GAP + _EDGE)
    sides_width = _sides_width([*sides, *frame.other_sides], for_words, longest_name)
    names_width = min(longest_name, for_words - sides_width)
    if longest_name - names_width <= min(_LENT, bars_width - _SHORTEST_BARS):
        names_width = longest_name

    rows = max(frame.slots, len(names), 1)
    least_height = rows * _SLOT + _TOP + _BOTTOM
    tall = rows * _TALL_SLOT + _TOP + LIFT // 2 + _BOTTOM
    # Names go above their bars to escape any cut if that costs no height, or else a deep one.
    enough = (
        longest_name if tall <= room.height else min(_NAME_SHARE * longest_name, _SHORTEST_NAME)
    )
    # The height asked for ignores the page's limit, or the two would chase each other.
    height = max(tall if names_width < enough else least_height, room.height)
    names_above = names_width < enough and tall <= room.most_height

    if names_above:
        top, left = _TOP + LIFT // 2, LINE
        names_width = room.width - left - INDENT
    else:
        least_names_width = min(longest_name, room.width // 3)
        if texts and names_width < least_names_width:
            # Of two columns of numbers, the further is left to the tooltips.
            sides, sides_width, names_width = [""] * len(sides), 0, min(longest_name, for_words)
        names_width = max(names_width, least_names_width)
        left_for_bars = room.width - names_width - sides_width - 2 * (GAP + _EDGE)
        if left_for_bars < _UNREADABLE_BARS and all(map(is_number, sides)):
            sides, sides_width = [""] * len(sides), 0
        top, left = _TOP, names_width + GAP + _EDGE
    right = sides_width + GAP + _EDGE
    plot_height = min(height, room.most_height) - top - _BOTTOM
    return BarLayout(
        margin={"top": top, "bottom": _BOTTOM, "left": left, "right": right},
        height=height,
        least_height=least_height,
        slots=max(rows, int(plot_height // _THICKEST_SLOT)),
        labels=fitted(names, names_width, frame.other_labels),
        sides=fitted(sides, sides_width, frame.other_sides),
        names_above=names_above,
        x=ruler(frame.axis, Extent(room.width - left - right, left, right), spare=texts_width),
    )


def _sides_width(sides: list[str], for_words: int, longest_name: int) -> int:
    """The width of the right-hand column, in which words may be cut but numbers may not."""
    offered = max(_SHORTEST_SIDE, round(_SIDES_SHARE * for_words), for_words - longest_name)
    whole = [side for side in sides if is_number(side) or side == NO_ESTIMATE]
    return max(min(pixels(sides), offered), pixels(whole))


def plot_layout(frame: PlotFrame, room: Room) -> PlotLayout:
    """Margins that hold the ticks' text, and ticks that fit between the margins."""
    height, top, right = min(room.height, room.most_height), 2 * _TOP, 12

    def upright(bottom: int) -> Ruler:
        below = bottom - LINE - GAP  # the last line is the other title's
        return ruler(frame.y, Extent(height - top - bottom, below, top, upright=True))

    # Most numbers are no wider than this one, so the margin seldom moves.
    usual = "0.00" if room.width > _NARROW else "0.0"
    left = LINE + 2 * _EDGE + GAP + pixels([usual, *upright(_BOTTOM).ticks.values()])
    x = ruler(frame.x, Extent(room.width - left - right, left, right), _SLANTED_SHARE * height)
    bottom = _BOTTOM
    if x.slant:
        depth = pixels(x.ticks.values()) * math.sin(math.radians(x.slant))
        bottom += max(0, round(depth) - _TOP)
    margin = {"top": top, "bottom": bottom, "left": left, "right": right}
    return PlotLayout(margin, x, upright(bottom))
