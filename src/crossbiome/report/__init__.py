"""Plots and HTML, drawn from a saved result folder and from nothing else.

``crossbiome.report`` names both this package and the command, so the package can be called.
"""

from crossbiome.callable_packages import make_callable

make_callable(__name__, "crossbiome.report.redraw", "redraw")
