"""A programme's folder as one object, on which the command line is a thin layer."""
