"""Finding out whether an optional extra of a package is installed, without importing any of it."""

from importlib.metadata import Distribution, PackageNotFoundError, distribution


def missing_extra(package: Distribution | None, extra: str | None) -> str:
    """Say which of the extra's requirements are absent and how to install them, if any are."""
    if package is None or extra is None:
        return ""
    from packaging.requirements import Requirement  # Most commands never need this slow import.

    absent = [
        requirement.name
        for requirement in map(Requirement, package.requires or ())
        if requirement.marker
        and requirement.marker.evaluate({"extra": extra})
        and not _is_installed(requirement.name)
    ]
    if not absent:
        return ""
    return (
        f'needs the extra "{extra}" of {package.name} (not installed: {", ".join(absent)}). '
        f'Install {package.name} again with it, as in `pip install ".[{extra}]"` in its folder.'
    )


def _is_installed(name: str) -> bool:
    try:
        distribution(name)
    except PackageNotFoundError:
        return False
    return True
