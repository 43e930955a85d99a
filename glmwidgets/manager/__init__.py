"""The state that every control and chart shares. It knows nothing of widgets."""

from glmwidgets.manager.manager import ModelManager
from glmwidgets.manager.selection import Selection

__all__ = ["ModelManager", "Selection"]
