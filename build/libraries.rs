//! Links library crates into shared objects with a nested cargo.
//!
//! Stable cargo cannot depend on a `cdylib`, nor give one crate its own panic
//! strategy and optimisation. So each library is an ordinary `rlib`, and a
//! generated workspace of stubs turns it into a shared object.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::sources::Sources;
use crate::{cargo_variable, watch};

/// What a library may rely on at run time.
#[derive(Clone, Copy)]
pub enum Flavour {
    /// No `std`, and only `libc.so.6`: it is loaded before the program's own
    /// libraries, so a `libgcc_s` of ours would shadow theirs.
    Freestanding,
    /// With `std`, and with unwinding so that it can catch its own panics.
    Hosted,
}

impl Flavour {
    fn profile(self) -> &'static str {
        match self {
            Self::Freestanding => "freestanding",
            Self::Hosted => "hosted",
        }
    }

    fn stub(self) -> &'static str {
        match self {
            Self::Freestanding => include_str!("stubs/freestanding.rs"),
            Self::Hosted => include_str!("stubs/hosted.rs"),
        }
    }
}

/// One shared object, `lib{name}.so`, made from the crate `package`.
pub struct Library {
    name: &'static str,
    package: &'static str,
    flavour: Flavour,
    needs_recorder: bool,
    soname: Option<&'static str>,
    aliases: &'static [&'static str],
}

impl Library {
    pub const fn new(name: &'static str, package: &'static str, flavour: Flavour) -> Self {
        Self {
            name,
            package,
            flavour,
            needs_recorder: false,
            soname: None,
            aliases: &[],
        }
    }

    /// Has it load `libergscope.so` from its own folder. That must come earlier in the list.
    pub const fn linked_to_recorder(mut self) -> Self {
        self.needs_recorder = true;
        self
    }

    /// The name by which programs that are linked with it ask for it.
    pub const fn soname(mut self, soname: &'static str) -> Self {
        self.soname = Some(soname);
        self
    }

    /// Further file names that lead to it.
    pub const fn aliases(mut self, aliases: &'static [&'static str]) -> Self {
        self.aliases = aliases;
        self
    }

    pub fn file(&self) -> String {
        format!("lib{}.so", self.name)
    }

    pub fn other_names(&self) -> impl Iterator<Item = &str> {
        let aliases = self.aliases.iter().copied();
        let aliases = aliases.filter(|&alias| Some(alias) != self.soname);
        self.soname.into_iter().chain(aliases)
    }

    fn link_flags(&self, recorder_folder: &Path) -> Vec<String> {
        let soname = self.soname.map_or_else(|| self.file(), str::to_owned);
        // nodelete: thread destructors and vendor callbacks outlive `dlclose`.
        // now: lazy binding would take the loader's lock in signal handlers.
        let mut flags = vec![
            "-Wl,-z,nodelete,-z,defs,-z,now,--as-needed".to_owned(),
            format!("-Wl,-soname,{soname}"),
        ];
        if self.needs_recorder {
            flags.push("-Wl,-rpath,$ORIGIN,--push-state,--no-as-needed".to_owned());
            flags.push(format!("{}/libergscope.so", recorder_folder.display()));
            flags.push("-Wl,--pop-state".to_owned());
        }
        let for_rustc = |flag| format!("-Clink-arg={flag}");
        flags.iter().map(for_rustc).collect()
    }

    fn stub_manifest(&self, sources: &Sources) -> String {
        format!(
            "[package]\nname = \"{}\"\nedition = \"2024\"\n\n\
             [lib]\npath = \"lib.rs\"\ncrate-type = [\"cdylib\"]\n\n\
             [dependencies]\nlibrary = {}\n",
            self.name,
            path_dependency(self.package, sources)
        )
    }
}

fn path_dependency(package: &str, sources: &Sources) -> String {
    let folder = sources.folder(package).display().to_string();
    let folder = folder.replace('\\', "\\\\").replace('"', "\\\"");
    format!("{{ package = \"{package}\", path = \"{folder}\" }}")
}

/// Builds every library and returns the paths of their copies in `out`.
pub fn build(
    libraries: &[Library],
    sources: &Sources,
    package: &Path,
    out: &Path,
) -> Result<Vec<PathBuf>> {
    let workspace = Workspace {
        folder: shared_folder(out).join("ergscope-libraries"),
        package,
        target: cargo_variable("TARGET")?,
    };
    workspace.generate(libraries, sources)?;
    workspace.lock()?;
    libraries
        .iter()
        .map(|library| workspace.link(library, out))
        .collect()
}

/// `check`, `clippy` and `test` each have their own `OUT_DIR`. They share the
/// profile's folder above it, which the outer cargo keeps locked for us.
fn shared_folder(out: &Path) -> &Path {
    out.ancestors()
        .take(5)
        .find(|folder| folder.ends_with("build"))
        .and_then(Path::parent)
        .unwrap_or(out)
}

struct Workspace<'a> {
    folder: PathBuf,
    package: &'a Path,
    target: String,
}

impl Workspace<'_> {
    fn generate(&self, libraries: &[Library], sources: &Sources) -> Result<()> {
        for library in libraries {
            let stub = self.folder.join(library.name);
            write_if_changed(&stub.join("Cargo.toml"), &library.stub_manifest(sources))?;
            write_if_changed(&stub.join("lib.rs"), library.flavour.stub())?;
        }
        let members: Vec<_> = libraries.iter().map(|library| library.name).collect();
        let profiles = include_str!("stubs/profiles.toml");
        let mut manifest =
            format!("[workspace]\nresolver = \"3\"\nmembers = {members:?}\n\n{profiles}");
        // The outer cargo may have got them from a registry that only it knows.
        manifest += "\n[patch.crates-io]\n";
        for package in sources.packaged()? {
            manifest += &format!("{package} = {}\n", path_dependency(&package, sources));
        }
        write_if_changed(&self.folder.join("Cargo.toml"), &manifest)
    }

    /// Starts from the project's lock file, which cargo prunes to what the stubs use.
    fn lock(&self) -> Result<()> {
        let ours = self.package.join("Cargo.lock");
        let nested = self.folder.join("Cargo.lock");
        if let Ok(versions) = fs::read_to_string(&ours) {
            watch(&ours);
            write_if_changed(&nested, &versions)?;
            let fetch = self.cargo("fetch").stderr(Stdio::null()).status();
            if fetch.is_ok_and(|status| status.success()) {
                return Ok(());
            }
        }
        // `cargo install` without `--locked` has downloaded other versions.
        // With no lock file, an offline cargo picks among those.
        if nested.exists() {
            fs::remove_file(&nested)
                .with_context(|| format!("cannot remove {}", nested.display()))?;
        }
        Ok(())
    }

    fn link(&self, library: &Library, out: &Path) -> Result<PathBuf> {
        let file = library.file();
        let profile = library.flavour.profile();
        let outputs = self.target_folder().join(&self.target);
        let status = self
            .cargo("rustc")
            .args(["--package", library.name, "--profile", profile, "--"])
            .args(library.link_flags(&outputs.join(Flavour::Freestanding.profile())))
            .status()
            .context("cannot start a nested cargo")?;
        ensure!(
            status.success(),
            "cannot build {file} from {}; the compiler's messages are above",
            library.package
        );

        let built = outputs.join(profile).join(&file);
        self.watch_sources(&built.with_extension("d"))?;
        let copy = out.join(&file);
        fs::copy(&built, &copy).with_context(|| format!("cannot copy {}", built.display()))?;
        Ok(copy)
    }

    /// Watches what cargo's dependency file lists, and the manifests above those files.
    fn watch_sources(&self, dependency_file: &Path) -> Result<()> {
        let rule = fs::read_to_string(dependency_file)
            .with_context(|| format!("cannot read {}", dependency_file.display()))?;
        for word in rule.replace("\\ ", "\0").split_whitespace().skip(1) {
            let source = self.package.join(word.replace('\0', " "));
            if source.starts_with(&self.folder) {
                continue;
            }
            watch(&source);
            source
                .ancestors()
                .map(|folder| folder.join("Cargo.toml"))
                .filter(|manifest| manifest.is_file())
                .for_each(|manifest| watch(&manifest));
        }
        Ok(())
    }

    fn target_folder(&self) -> PathBuf {
        self.folder.join("target")
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo
            // The outer cargo has downloaded every dependency already.
            .args([subcommand, "--offline", "--target", &self.target])
            .arg("--manifest-path")
            .arg(self.folder.join("Cargo.toml"))
            // Finds the project's cargo configuration, such as vendored sources.
            .current_dir(self.package)
            .env("CARGO_TARGET_DIR", self.target_folder())
            .env("CARGO_BUILD_BUILD_DIR", self.target_folder())
            .env("CARGO_INCREMENTAL", "0")
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env_remove("CLIPPY_ARGS")
            // Our own stdout carries instructions to the outer cargo.
            .stdout(std::io::stderr());
        if let Some(linker) = env::var_os("RUSTC_LINKER") {
            let variable = format!("CARGO_TARGET_{}_LINKER", variable_case(&self.target));
            cargo.env(variable, linker);
        }
        cargo
    }
}

fn variable_case(name: &str) -> String {
    name.to_uppercase().replace(['-', '.'], "_")
}

/// Keeps the modification time of an unchanged file, so that cargo skips the work.
fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}
