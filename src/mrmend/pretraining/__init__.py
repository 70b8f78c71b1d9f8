"""Makes what mrmend ships: the weights of `check` and `correct`, and the model of head motion."""
