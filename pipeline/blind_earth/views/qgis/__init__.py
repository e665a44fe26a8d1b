"""The QGIS project, a layer file for each map, and a style beside each map and layer.

QGIS reports no fault in these files: it just draws nothing. Change them only with the tests that
render them in QGIS.
"""
