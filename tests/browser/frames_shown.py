"""Run in the kernel by ``paint.py``: what each open chart should paint, from its frame."""

import json

from ipywidgets.widgets.widget import _instances  # the public list of widgets is deprecated

from glmwidgets.charts.frames import BarFrame, PlotFrame
from glmwidgets.charts.layout import bar_layout, plot_layout


def _ruler(ruler):
    ticks = sorted(ruler.ticks.items())
    return {"title": ruler.title, "low": ruler.low, "high": ruler.high, "ticks": ticks}


def _expected(frame, room):
    if isinstance(frame, PlotFrame):
        layout = plot_layout(frame, room)
        return {"title": frame.title, "x": _ruler(layout.x), "y": _ruler(layout.y)}
    layout = bar_layout(frame, room)
    return {
        "title": frame.title,
        "x": _ruler(layout.x),
        "columns": [layout.labels, layout.sides, [bar.text for bar in frame.bars]],
        "bars": [sorted([bar.start, bar.start + bar.value]) for bar in frame.bars],
    }


def _is_shown(chart):
    if not hasattr(chart, "screen"):  # a lesson's
        return True
    return chart in chart.screen.shown and not chart.caption.error


def report():
    charts = [each for each in list(_instances.values()) if hasattr(each, "canvas")]
    canvases = [chart.canvas for chart in charts if _is_shown(chart)]
    frames = [(canvas.current(), canvas.room) for canvas in canvases]
    drawn = [pair for pair in frames if isinstance(pair[0], BarFrame | PlotFrame)]
    print(json.dumps([_expected(*pair) for pair in drawn], default=float))
