"""Makes what mrmend ships: the weights of `check`, and the model of head motion."""
