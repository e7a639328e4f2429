"""One module for each layout, named as `data.layout` names it.

A module has `find(source: Source) -> list[Found]`, and is picked up by lying here.
"""
