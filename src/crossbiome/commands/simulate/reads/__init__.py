"""FASTQ files of small communities, with an organism that is in no database.

Writes samples.tsv, truth.tsv, the reads, and the sequences and taxonomy that index needs.
"""
