"""From sequencing reads to feature tables, by a Snakemake workflow around the field's tools."""
