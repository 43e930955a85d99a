"""The words of one row's text that move its prediction most."""

from glmwidgets.charts.frames import Axis, Bar, BarFrame, TableFrame, round_up, sign_color
from glmwidgets.charts.row import predicted
from glmwidgets.charts.text import number
from glmwidgets.errors import counted
from glmwidgets.explanation.words import word_effects
from glmwidgets.manager import Selection

WORDS_SENTENCE = (
    "Each bar is what the row would lose without that word. Words can act together, so the bars "
    "need not add up."
)
_MOST_BARS = 8  # which leaves room for the sentence
_ROUNDING = 1e-12  # of the link total


def words_frame(selection: Selection) -> BarFrame | TableFrame:
    """A bar for each of the largest words in the shown feature."""
    explanation, name = selection.explanation, selection.shown_feature
    table = word_effects(explanation.output, selection.row, explanation.feature(name))
    title, total = f"Words of {name}", table.attrs["words"]
    moving = table[table["effect"].abs() > _ROUNDING * abs(selection.local.link)]
    if moving.empty:
        return TableFrame(title, "", message="No word of this text moves the prediction.")
    slots, bars = min(selection.top_k, _MOST_BARS), []
    for word, effect, prediction in moving[:slots].itertuples(index=False):
        without = predicted(explanation, prediction)
        tip = f"{word}: {number(effect, 6, sign=True)}\nWithout it, the model predicts {without}"
        bars.append(Bar(word, effect, number(effect, 3, sign=True), tip, sign_color(effect)))
    subtitle = f"This row · largest {len(bars)} of {counted(total, 'word')}"
    if len(table) < total:
        subtitle += f", of which the {len(table):,} commonest were tried"
    high = round_up(abs(bars[0].value))
    axis = Axis(f"Effect on {explanation.output.link_name}", -high, high)
    return BarFrame(title, subtitle, bars, axis, slots)
