"""How well linear predictors of the next token can do."""
