"""The terms that a page uses throughout. It opens offline, so it cannot link to the manual for them."""

from spectral._support import PAPER, Section, Terms

_MEANINGS = {
    "The paper": f'"{PAPER}". It gives the theory that is tested here.',
    "Process": "What makes the data. It moves between hidden states and emits a token at each step. Models see only "
    "the tokens. Mess3 is a process with three states and three tokens. A token names the state with chance q.",
    "Factor": "One of several independent processes that run side by side, written A x B. A token then stands for one "
    "token of each.",
    "Belief": "The exact chance of each hidden state, given the tokens so far, by Bayes' rule. The Bayes predictor "
    "predicts from it, and no model can do better.",
    "KL": "How far one prediction is from another, in nats a token. A model's KL to Bayes is its cross-entropy less "
    "that of the Bayes predictor, and 0 is perfect.",
    "Loss": "The cross-entropy of the next token, in nats. A figure after \u00b1 is a standard error.",
    "Ignoring the context": "Predicting from no token at all, not even the current one.",
    "Lag": "How many steps back a token lies. The current token has lag 0.",
    "Linear update": "The theory's stand-in for Bayes' rule (the paper's Eq. 3): add up the effect that each token "
    "would have alone, faded by its lag. The result is the constrained belief.",
    "Eigenvalue \u03b6 (zeta)": "How an effect fades. In Mess3 the linear update gives lag k the weight \u03b6^k, "
    "which alternates in sign if \u03b6 is negative.",
    "Best linear predictor": "The same kind of sum with the best weights by least squares, the Wiener weights.",
    "Lag-only model": "One whose attention sees positions and not tokens, as the theory assumes. A full model has "
    "ordinary attention and an MLP.",
    "Stream": "The transformer's residual stream. The skip connection is its direct path from the current token.",
    "L1H5": "Head 5 of layer 1. Layers, heads and positions count from 0.",
    "BOS": "The special token that begins a sequence.",
    "R\u00b2": "The share of the variance that a fit explains: 1 is perfect, and 0 is no better than a constant.",
}

TERMS = Section("Terms", [Terms(_MEANINGS)], folded=True)
