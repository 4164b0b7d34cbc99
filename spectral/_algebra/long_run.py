"""What a transition matrix T leaves fixed, and so where a start ends up on average."""

from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import echelon


def fixed_rows(transition: DomainMatrix) -> DomainMatrix:
    """Return a basis of the rows v with v T = v. For the columns that T fixes, give its transpose."""
    identity = DomainMatrix.eye(transition.shape[0], transition.domain).to_dense()
    balance = (transition - identity).transpose()
    if balance.is_zero_matrix:
        return identity
    reduced, pivots = echelon(balance)
    return reduced.nullspace_from_rref(pivots).to_dense()


def long_run_projector(transition: DomainMatrix) -> DomainMatrix | None:
    """Return the projector onto the eigenvalue 1, or None if that is defective. It gives a start's Cesaro limit."""
    left, right = fixed_rows(transition), fixed_rows(transition.transpose()).transpose()
    overlap = left * right
    return right * overlap.inv() * left if overlap.det() else None
