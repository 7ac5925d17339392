"""From files to cells, from cells to examples, and which examples are held out."""
