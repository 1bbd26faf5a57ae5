"""Settings, and users' files turned into tables and matrices."""
