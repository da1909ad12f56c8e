"""Lists and installs conda-forge's packages, for prestage-runtime."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

CHANNEL = os.environ.get("PRESTAGE_CONDA_CHANNEL") or "conda-forge"


async def main(cache: Path, action: str, args: list[str]) -> None:
    """`versions PACKAGE`, `install PREFIX SPEC...`, or `install-alone PREFIX SPEC...` for no dependencies."""
    gateway = Gateway(cache_dir=cache / "index")
    if action == "versions":
        subdir = "linux-aarch64" if os.uname().machine == "aarch64" else "linux-64"
        found = await gateway.query([CHANNEL], [subdir], args, recursive=False)  # type: ignore[list-item]
        versions = [str(record.version) for records in found for record in records]
        if not versions:
            raise LookupError(f"it has no {args[0]} at all")
        print("\n".join(versions))
        return
    prefix, *specs = args
    records = await solve([CHANNEL], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
    if action == "install-alone":
        named = {spec.partition("==")[0] for spec in specs}
        records = [record for record in records if record.name.normalized in named]
    await install(records, prefix, cache_dir=cache / "packages", show_progress=False, execute_link_scripts=True)


if __name__ == "__main__":
    code = 0
    try:
        asyncio.run(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    except Exception as error:  # noqa: BLE001
        print(f"{CHANNEL}: {error}", file=sys.stderr)
        code = 1
    # Rattler's threads may still call into Python, which crashes if it is shutting down.
    sys.stdout.flush()
    os._exit(code)
