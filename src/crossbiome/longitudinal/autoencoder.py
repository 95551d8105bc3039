"""The part of the features that a few latent factors explain."""

import jax
import numpy as np

from crossbiome.longitudinal import networks
from crossbiome.longitudinal.networks import Weights, compiled, train
from crossbiome.longitudinal.recipes import NetworkRecipe
from crossbiome.longitudinal.visits import Lanes


def reconstruct(
    features: np.ndarray,
    lanes: Lanes,
    factors: int,
    recipe: NetworkRecipe,
    random: np.random.Generator,
) -> np.ndarray:
    """Visits x features, as an autoencoder with ``factors`` units gives them back."""
    count = features.shape[1]
    start = {"encoder": networks.start_memory(recipe.network, count, factors, random)}
    if recipe.published:
        start["decoder"] = networks.start_memory(recipe.network, factors, count, random)
        start |= {"before": networks.start_norm(count), "between": networks.start_norm(factors)}
    else:
        start["decoder"] = networks.start_affine(factors, count, random)
    start = jax.tree.map(np.float32, start)
    return lanes.unpack(np.asarray(_fit(start, lanes.pack(features), lanes.piece, recipe=recipe)))


@compiled
def _fit(
    start: Weights, features: jax.Array, piece: jax.Array, *, recipe: NetworkRecipe
) -> jax.Array:
    def output(weights: Weights) -> jax.Array:
        if recipe.published:
            values = networks.batch_norm(weights["before"], features, piece)
            values = networks.memory(recipe.network, weights["encoder"], values, piece)
            values = networks.batch_norm(weights["between"], values, piece)
            return networks.memory(recipe.network, weights["decoder"], values, piece)
        # Adam moves all of a unit's weights at once, which would saturate it in a wide table.
        shrunk = features / features.shape[-1] ** 0.5
        factors = networks.memory(recipe.network, weights["encoder"], shrunk, piece)
        return networks.affine(weights["decoder"], factors)

    def loss(weights: Weights) -> jax.Array:
        return networks.visit_mean((output(weights) - features) ** 2, piece).mean()

    return output(train(loss, start, recipe.autoencoder)[0])
