"""Prints the licences of the other crates that are linked into the binary for a target."""

import json
import subprocess
import sys
from pathlib import Path

NAMES = ("LICENSE", "LICENCE", "UNLICENSE", "COPYING", "COPYRIGHT", "NOTICE")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def texts(folder: Path) -> list[str]:
    """A level further down lie those of bundled C sources, such as zstd's."""
    files = sorted([*folder.glob("*"), *folder.glob("*/*")])
    files = [file for file in files if file.name.upper().startswith(NAMES) and file.is_file()]
    return [file.read_text(encoding="utf-8").strip("\n") for file in files]


def main(target: str) -> None:
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", f"--target={target}")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={target}"))
    print("ergscope contains Rust's standard library (MIT OR Apache-2.0) and these crates:\n")
    users: dict[str, list[str]] = {}
    for package in metadata["packages"]:
        name, version = package["name"], package["version"]
        if package["source"] and (name, f"v{version}") in linked:
            print(f"{name} {version}: {package['license']}")
            for text in texts(Path(package["manifest_path"]).parent):
                users.setdefault(text, []).append(name)
    for text, names in users.items():
        print(f"\n{'=' * 80}\n{', '.join(names)}\n{'=' * 80}\n\n{text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
