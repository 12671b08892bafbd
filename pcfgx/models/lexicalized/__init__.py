"""A head-driven generative model, after Collins (1997, Model 2) and Charniak (2000)."""
