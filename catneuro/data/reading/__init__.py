"""The steps of `catneuro.data.files.read_table`. They change no cell."""
