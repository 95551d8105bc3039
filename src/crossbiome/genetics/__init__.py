"""What ``ancestry`` and ``gwas`` share: calls, markers, relatives and components."""
