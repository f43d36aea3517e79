"""What `blender.py` runs inside Blender: `rigify OUT.bvh` or `render TAKE.bvh UP FRAME...`."""

import sys
from pathlib import Path

import bpy  # isort: skip  (it brings the next three)
import addon_utils
import bmesh
import numpy as np
from mathutils import Matrix, Vector

HEIGHT = 1.7  # of each figure in the picture, in metres
SPACING = 1.3


def rigify(path):
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_human_metarig_add()
    bpy.ops.export_anim.bvh(filepath=path, frame_start=1, frame_end=1)


def render(path, up, *frames):
    """The frames side by side, each bone a cone, and the places that Blender gives the joints."""
    axes = {"axis_forward": "Y", "axis_up": "Z"} if up == "z" else {}
    bpy.ops.import_anim.bvh(filepath=path, update_scene_fps=True, **axes)
    scene, armature = bpy.context.scene, bpy.context.object
    bones = armature.pose.bones
    scale = HEIGHT / np.ptp([bone.head_local.z for bone in armature.data.bones]) * 0.92
    mesh, places = bmesh.new(), []
    for column, frame in enumerate(frames):
        scene.frame_set(int(frame) + 1)
        places.append([(armature.matrix_world @ bone.head)[:] for bone in bones])
        x, y, _ = places[-1][0]
        to_scene = Matrix.Translation((column * SPACING, 0, 0)) @ Matrix.Scale(scale, 4)
        to_scene @= Matrix.Translation((-x, -y, 0)) @ armature.matrix_world
        for bone in bones:
            for end in [child.head for child in bone.children] or [bone.tail]:
                add_bone(mesh, to_scene @ bone.head, to_scene @ end)
    middle = SPACING * (len(frames) - 1) / 2
    bpy.ops.mesh.primitive_plane_add(size=60)
    figures = bpy.data.objects.new("figures", bpy.data.meshes.new("figures"))
    mesh.to_mesh(figures.data)
    figures.data.materials.append(paint := bpy.data.materials.new("paint"))
    paint.node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = 0.5, 0.03, 0, 1
    scene.collection.objects.link(figures)
    bpy.ops.object.light_add(type="SUN", rotation=(0.5, 0.15, 0))
    bpy.context.object.data.energy = 3
    bpy.ops.object.camera_add(location=(middle, -10, 2.4), rotation=(np.radians(81), 0, 0))
    scene.camera = bpy.context.object
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", SPACING * len(frames)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 2, False
    scene.render.resolution_x, scene.render.resolution_y = 240 * len(frames), 400
    scene.render.filepath = str(Path(path).with_suffix(".png"))
    bpy.ops.render.render(write_still=True)
    names, version = [bone.name for bone in bones], bpy.app.version_string
    np.savez(Path(path).with_suffix(".npz"), names=names, places=places, version=version)


def add_bone(mesh, start, end):
    length, turn = (end - start).length, Vector((0, 0, 1)).rotation_difference(end - start)
    matrix = Matrix.Translation((start + end) / 2) @ turn.to_matrix().to_4x4()
    radius = min(0.04, length / 6)
    bmesh.ops.create_cone(
        mesh, segments=6, radius1=radius, radius2=radius / 3, depth=length, matrix=matrix
    )


if __name__ == "__main__":
    bpy.ops.wm.read_factory_settings(use_empty=True)
    addon_utils.enable("io_anim_bvh")
    {"rigify": rigify, "render": render}[sys.argv[1]](*sys.argv[2:])
