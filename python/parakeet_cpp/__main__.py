from parakeet_cpp.cli import main

main()
