"""The exact test of Hardy-Weinberg equilibrium."""

import numpy as np

from crossbiome.execution.kernel import kernel


@kernel
def hardy_weinberg_p(counts: np.ndarray) -> np.ndarray:
    """For each row of counts of 0, 1 and 2 copies: given its alleles, the chance of a number of
    heterozygotes that is no likelier than its own."""
    p = np.ones(len(counts))
    for row in range(len(counts)):
        people, observed = counts[row].sum(), counts[row, 1]
        rare = 2 * min(counts[row, 0], counts[row, 2]) + observed
        # Log chances of rare % 2, rare % 2 + 2, ... heterozygotes, from their ratios.
        logs = np.zeros(rare // 2 + 1)
        for step in range(1, len(logs)):
            mixed = rare % 2 + 2 * (step - 1)
            rare_pairs = (rare - mixed) // 2
            ratio = 4.0 * rare_pairs * (people - mixed - rare_pairs) / ((mixed + 1) * (mixed + 2))
            logs[step] = logs[step - 1] + np.log(ratio)
        chances = np.exp(logs - logs.max())
        p[row] = chances[logs <= logs[observed // 2] + 1e-9].sum() / chances.sum()
    return p
