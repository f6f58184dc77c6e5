"""One module for each command. `foldkin` exports their functions, and the command line calls them."""
