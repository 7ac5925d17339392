"""`run.json`, the description of a run, as formats 1 and 2 stored it."""

from typing import Any


def lifted(about: dict[str, Any], version: int) -> dict[str, Any]:
    """The description in today's form.

    It keeps the format that the run began in, since that decides how its rows are
    split and encoded.
    """
    about = {"began_in_format": version, **about}
    if "given" not in about:
        # Format 1 knew only the digests of the data.
        digests = about.pop("sha256", {})
        if "table_sha256" in about:
            digests = {"table": about.pop("table_sha256")}
        about["given"] = {key: {"sha256": digest} for key, digest in digests.items()}
    return about
