"""Rules and indices for choosing lines, training sets and crosses."""
