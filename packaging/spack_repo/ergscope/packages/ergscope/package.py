"""Spack's recipe, which builds the checkout that it lies in."""

# Spack is not among the linters' packages.
# mypy: allow-subclassing-any, allow-untyped-decorators, disable-error-code="import-not-found"

from pathlib import Path

from spack.package import (
    Executable,
    bash_completion_path,
    depends_on,
    fish_completion_path,
    license,
    mkdirp,
    requires,
    run_after,
    version,
    zsh_completion_path,
)
from spack_repo.builtin.build_systems.cargo import CargoPackage


class Ergscope(CargoPackage):
    """Shows where a program's time and energy go, by region, function, MPI call and GPU kernel."""

    git = f"file://{Path(__file__).resolve().parents[5]}"

    license("MIT OR Apache-2.0")

    version("main", branch="main")

    # MPI, CUDA and ROCm are found at run time, so one build serves them all.
    depends_on("c", type="build")
    depends_on("rust@1.88:", type="build")

    requires("platform=linux")
    requires("target=x86_64:", "target=aarch64:", policy="one_of")

    sanity_check_is_file = ("bin/ergscope", "share/man/man1/ergscope.1")

    @property
    def build_args(self) -> list[str]:
        return ["--locked"]

    def check(self) -> None:
        """The project's own tests need MPI libraries, a browser and the vendors' runtimes."""
        Executable(self.prefix.bin.ergscope)("--version")

    @run_after("install")
    def install_man_pages_and_completions(self) -> None:
        ergscope = Executable(self.prefix.bin.ergscope)
        ergscope("man", self.prefix.share.man.man1)
        for shell, script in [
            ("bash", bash_completion_path(self.prefix) / "ergscope"),
            ("zsh", zsh_completion_path(self.prefix) / "_ergscope"),
            ("fish", fish_completion_path(self.prefix) / "ergscope.fish"),
        ]:
            mkdirp(str(script.parent))
            ergscope("completions", shell, output=str(script))
