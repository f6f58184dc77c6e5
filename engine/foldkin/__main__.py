from foldkin.cli import main

main()
