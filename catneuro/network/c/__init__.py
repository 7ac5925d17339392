"""What operations write their C form with. `catneuro.export.c_source` makes files."""
