"""DeepLINK-T: the features that drive a time series. Its networks need the extra of this name.

``crossbiome.longitudinal`` names both this package and the command, so the package can be called.
"""

from crossbiome.callable_packages import make_callable
from crossbiome.longitudinal.estimator import DeepLinkT

__all__ = ["DeepLinkT"]

make_callable(__name__, "crossbiome.commands.longitudinal.run", "longitudinal")
