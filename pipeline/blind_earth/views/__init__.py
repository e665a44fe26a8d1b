"""Ways to look at maps: in the terminal, as pictures, in QGIS and in a gallery."""
