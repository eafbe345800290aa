import sys

from parakeet_cpp.cli import main

main(["convert", *sys.argv[1:]])
