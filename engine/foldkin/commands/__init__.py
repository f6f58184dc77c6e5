"""One module for each command. `foldkin` exports their functions, and the CLI calls them."""
