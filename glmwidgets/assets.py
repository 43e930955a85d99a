"""Where the browser modules and the notebooks are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
SCRIPTS = ROOT / "js" / "src"
NOTEBOOKS = ROOT / "notebooks"
