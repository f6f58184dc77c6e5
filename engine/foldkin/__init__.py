"""Protein domain embeddings and CATH superfamily calls at a stated error rate."""
