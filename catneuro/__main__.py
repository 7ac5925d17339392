"""`python -m catneuro` is the `catneuro` command."""

from catneuro.cli.app import main

main()
