"""One of our forests as the shap package's explainer."""

import numpy as np
import shap


def shap_explainer(forest):
    ends, trees = np.cumsum(forest.tree_sizes_), []
    for nodes in map(slice, ends - forest.tree_sizes_, ends):
        feature, lower = forest.node_feature_[nodes], forest.node_lower_[nodes]
        left = np.where(feature < 0, -1, lower)
        trees.append(
            {
                "children_left": left,
                "children_right": np.where(feature < 0, -1, lower + 1),
                "children_default": left,
                "features": feature,
                "thresholds": forest.node_threshold_[nodes].astype(float),
                "values": forest.node_value_[nodes] / len(ends),
                "node_sample_weight": forest.node_weight_[nodes].astype(float),
            }
        )
    return shap.TreeExplainer({"trees": trees, "input_dtype": np.float32})
