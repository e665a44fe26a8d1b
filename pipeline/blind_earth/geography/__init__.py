"""Natural Earth, users' polygons, and rasterising both onto a grid."""
