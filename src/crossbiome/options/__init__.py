"""Options, each declared once: `declaring` says how, and the other modules hold shared groups.

Nothing here imports a scientific library, so that ``--help`` is quick.
"""
