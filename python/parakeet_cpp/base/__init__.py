"""What every other part may use: checks of arguments, files, text files and the console."""
