"""Records the README's animation and the manual's screenshots from a real JupyterLab."""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "tests" / "browser"))
from lab import jupyterlab  # noqa: E402

CELL = """
import glmwidgets as gw
X = gw.load("Diabetes").drop(columns=["ldl", "cholesterol_to_hdl"])
y = X.pop("progression")
model = gw.models.GLMRegressor(family="gamma")
gw.explore({"Gamma GLM": model}, X[:350], y[:350], test=(X[350:], y[350:]), sample_id=12)
"""


TUNE_CELL = """
import glmwidgets as gw
X = gw.load("BikeSharing")
y = X.pop("cnt")
gw.explore({"Rentals": gw.models.GLMRegressor(family="quasipoisson")}, X, y).show("Tune")
"""


def record_tune(lab):
    page = lab.open(TUNE_CELL, height=1100).page
    page.get_by_role("button", name="A curve in hr").click()
    page.wait_for_function("document.querySelectorAll('.gw-history li').length === 2")
    page.locator(".gw-advice-list [aria-disabled=false]:has-text('hr and workingday')").click()
    page.get_by_label("Open hr × workingday").wait_for()
    page.get_by_label("Form of hum").select_option("bands")
    page.get_by_label("Edge 1 of hum").wait_for()
    history = page.locator(".gw-history li:has-text('…')")
    page.locator(".gw-history li").nth(3).wait_for()
    history.first.wait_for(state="detached", timeout=300_000)
    page.locator(".gw-term-list").evaluate("list => list.scrollTo(0, 0)")
    page.mouse.move(0, 0)
    page.locator(".gw-explorer").screenshot(path=HERE / "tune.png")


def main():
    with tempfile.TemporaryDirectory() as folder, jupyterlab(Path(folder)) as lab:
        record_tune(lab)
        page = lab.open(CELL, height=1100).page
        explorer, frames = page.locator(".gw-explorer"), []
        explorer.scroll_into_view_if_needed()
        page.wait_for_timeout(1500)

        def shoot(milliseconds):
            page.wait_for_timeout(300 if milliseconds > 200 else 60)
            box = explorer.bounding_box()
            clip = box | {"x": box["x"] - 3, "width": box["width"] + 6}
            frames.append(
                (Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB"), milliseconds)
            )

        def drag(name, shares):
            box = page.get_by_label(name, exact=True).bounding_box()
            for step, share in enumerate(shares):
                page.mouse.move(box["x"] + 7 + share * (box["width"] - 14), box["y"] + 7)
                if step == 0:
                    page.wait_for_timeout(800)
                    page.mouse.down()
                shoot(70)
            page.mouse.up()
            shoot(900)

        shoot(1000)
        page.get_by_label("Feature", exact=True).select_option("bmi")
        drag("bmi", np.linspace(0.25, 0.9, 16))
        frames[-1][0].save(HERE / "explorer.png", optimize=True)
        page.get_by_role("button", name="Waterfall").click()
        shoot(900)
        drag("blood_pressure", np.r_[np.linspace(0.4, 0.95, 8), np.linspace(0.9, 0.1, 12)])
    palette = frames[17][0].quantize(96)
    first, *rest = (
        image.quantize(palette=palette, dither=Image.Dither.NONE) for image, _ in frames
    )
    first.save(
        HERE / "whatif.gif",
        save_all=True,
        append_images=rest,
        duration=[t for _, t in frames],
        loop=0,
    )


if __name__ == "__main__":
    main()
