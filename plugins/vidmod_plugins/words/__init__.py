"""Judging what was read, heard or classified in an upload by a policy's words and classes."""

from vidmod_core import Component, hookimpl


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="words",
            summary="Finds a policy's word patterns in codes, text on screen or speech.",
            target="vidmod_plugins.words.matcher:WordsMatcher",
            takes=("detections",),
            judges=("words",),
            thread_safe=True,
        ),
        Component(
            name="classes",
            summary="Finds a policy's classes among those that a classifier gives.",
            target="vidmod_plugins.words.classes:ClassesMatcher",
            takes=("detections",),
            judges=("classes",),
            thread_safe=True,
        ),
    ]
