import cv2
import numpy as np
import pytest

from posekin.errors import InputError
from posekin.vision.background import kind_of, shows_masks
from posekin.vision.crops import crops_of
from posekin.vision.footage import open_footage


def crop(*frames, background="plain"):
    return crops_of(open_footage(frames), background, grey=False)


def unlikeness(a, b):
    return np.abs(a - b.astype(float)).sum() / a.sum()


@pytest.mark.parametrize(
    "saved",
    [
        lambda m: m.astype(bool),
        lambda m: 1 - m,
        lambda m: 255 - 255 * m,
        lambda m: m.astype(np.uint16) * 40_000 + 900,
        lambda m: np.where(m, 2.5, np.nan),
        lambda m: m[..., None] * np.uint8([128, 0, 0]),
        lambda m: np.dstack([0 * m] * 3 + [255 * m]),
        lambda m: cv2.imdecode(cv2.imencode(".jpg", 255 * m, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 0),
    ],
)
def test_polarity_depth_and_colour_do_not_matter(saved, figure_mask):
    assert shows_masks(open_footage([saved(figure_mask)]))
    np.testing.assert_array_equal(crop(saved(figure_mask)).pictures, crop(figure_mask).pictures)


def test_place_and_size_change_only_the_box(figure_mask):
    moved = np.pad(figure_mask.repeat(3, 0).repeat(3, 1), [(400, 0), (70, 5)])
    crops = crop(figure_mask, moved)
    assert unlikeness(*crops.pictures) < 0.06
    np.testing.assert_allclose(crops.boxes[1], 3 * crops.boxes[0] + [71, 401, 0], atol=0.1)


def test_specks_and_small_holes_vanish_and_a_severed_limb_stays(figure_mask):
    figure_mask[:, 170:173] = 0
    noisy = figure_mask.copy()
    noisy[5:195:7, 5:120:7] = noisy[170:185, 270:285] = 1
    noisy[70:73, 140:143] = noisy[90, 150] = 0
    crops = crop(figure_mask, noisy)
    np.testing.assert_array_equal(*crops.pictures)
    assert crops.boxes[0, 0] == pytest.approx(np.nonzero(figure_mask)[1].mean())


def test_a_mask_of_nothing_or_of_specks_is_a_missing_frame(figure_mask):
    specks = np.random.default_rng(0).random(figure_mask.shape) < 0.03
    assert not crop(0 * figure_mask, 0 * figure_mask + 255, specks).found.any()


def filmed(mask, shifts):
    """A red figure in a textured room, with noise and a drifting exposure."""
    rng = np.random.default_rng(0)
    room = cv2.resize(rng.uniform(70, 190, (20, 30, 3)), mask.shape[::-1])
    masks = np.array([np.roll(mask, shift, axis=1) for shift in shifts])
    frames = np.where(masks[..., None], [230, 20, 20], room)
    frames = frames * np.linspace(0.92, 1.08, len(masks))[:, None, None, None]
    return (
        masks,
        (frames + rng.normal(0, 2, frames.shape)).clip(0, 255).astype("u1"),
        room.astype("u1"),
    )


def test_a_fixed_cameras_scene_is_subtracted(figure_mask):
    masks, frames, _ = filmed(figure_mask, range(-110, 90, 15))
    assert kind_of(open_footage(frames)) == "fixed" and not shows_masks(open_footage(frames))
    found, truth = crop(*frames, background="fixed"), crop(*masks)
    np.testing.assert_allclose(found.boxes[:, :2], truth.boxes[:, :2], atol=2)
    assert unlikeness(truth.pictures, found.pictures) < 0.2


def test_a_subject_that_stays_put_needs_the_empty_scene(figure_mask):
    masks, frames, room = filmed(figure_mask, [-9, -6, -3, 0, 3, 6, 9, 12, 15])
    with pytest.raises(InputError, match="stays in one place"):
        crop(*frames, background="fixed")
    assert unlikeness(crop(*masks).pictures, crop(*frames, background=room).pictures) < 0.2
    with pytest.raises(InputError, match="same size"):
        crop(*frames, background=room[1:])


def test_unrelated_photographs_have_no_background():
    photos = np.random.default_rng(0).integers(256, size=(12, 40, 40, 3), dtype=np.uint8)
    assert kind_of(open_footage(photos)) == "none"
