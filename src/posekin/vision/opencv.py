"""OpenCV, which is optional: import `cv2` from here, and its absence is explained."""

from posekin.errors import InputError

try:
    import cv2 as cv2
except ImportError as error:
    raise InputError(
        f"Images and video need OpenCV ({error}). Install posekin's `vision` extra: "
        "pip install 'posekin[vision]', or 'posekin[video]' to find people in ordinary video too."
    ) from error
