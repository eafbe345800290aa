"""Jobs that write to a folder, and can be stopped and resumed."""
