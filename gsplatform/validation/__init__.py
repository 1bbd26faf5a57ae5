"""How well predictions hold on lines that the model never saw."""
