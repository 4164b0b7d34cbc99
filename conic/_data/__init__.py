"""How many heads a file of tokens pays for, with no process and no training."""
