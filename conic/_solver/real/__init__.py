"""The paper's case: one real eigenvalue for each coordinate (Eq. 43)."""
