"""DeepLINK-T: the features that drive a time series. The networks need the extra `longitudinal`."""

from crossbiome.longitudinal.estimator import DeepLinkT

__all__ = ["DeepLinkT"]
