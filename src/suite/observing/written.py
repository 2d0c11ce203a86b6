"""Checks of the files and folders that were written or removed."""

from __future__ import annotations

import os

from ...execution.folders import is_inside
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, ref
from .scene import (
    MAX_PARTS,
    Scene,
    operation,
)


def observe(scene: Scene) -> None:
    written = [
        path.removeprefix(f"{scene.world.folder}/") for path, wrote in scene.run.touched if wrote
    ]
    given = dict(scene.world.isolator.layout)  # these are there whatever the code does
    written = [path for path in written if path not in given]
    for path in list(dict.fromkeys(filter(is_inside, written)))[:MAX_PARTS]:
        place = call(ref("pathlib", "Path"), const(path))
        check = call(nodes.attr(place, "is_dir" if os.path.isdir(path) else "exists"))
        if not os.path.exists(path):
            check = Node(nodes.OPERATOR, "not", (check,))
        elif os.path.isfile(path):
            with open(path, "rb") as file:
                data = file.read(1024)
            plain = data.isascii() and b"\r" not in data
            if spelled := scene.spelled(data.decode() if plain else data):
                read = call(nodes.attr(place, "read_text" if plain else "read_bytes"))
                check = operation(read, "==", spelled)
        scene.note(check)
