"""Work that is asked for by command, on published results. Each module is named for its command."""
