"""Studies of a finished search. They fit through the engine, and record nothing."""
