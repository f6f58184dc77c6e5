"""The int8 path for CPUs."""


def find_obstacle() -> str | None:
    return "it is not built yet"
