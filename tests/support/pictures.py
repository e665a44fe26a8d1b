"""For tests of where pictures go, which need not wait for them to be drawn."""

from PIL import Image

BLANK = [Image.new("RGB", (1, 1))]


def blank_pictures(set_attribute=setattr):
    from blind_earth.views import picture_files

    set_attribute(picture_files, "_draw", lambda job, _: (BLANK, job.texts, set()))
    set_attribute(picture_files, "_MOST_PROCESSES", 1)
