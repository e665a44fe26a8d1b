"""Other people's results as maps: tables of points and GeoTIFFs, from a file or a URL."""
