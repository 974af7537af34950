"""SAM 2.1 tiny (Ravi et al., 2024) on the layers of transformers, which is an optional dependency."""
