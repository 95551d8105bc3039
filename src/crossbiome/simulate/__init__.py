"""Data with known truth.

``crossbiome.simulate`` names both this package and the command, so the package can be called.
"""

from crossbiome.callable_packages import make_callable

make_callable(__name__, "crossbiome.commands.simulate.run", "simulate")
