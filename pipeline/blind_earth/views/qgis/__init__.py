"""The QGIS project, and a style beside each raster.

QGIS reports no fault in these files: it just draws nothing. Change them only with the tests that
render them in QGIS.
"""
