//! The binds and variables that a container needs, as commands to paste.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::ValueEnum;
use ergscope_adapter_cupti::Missing;
use ergscope_collector::control::{Channel, desk_of};

use crate::prefix::Prefix;
use crate::run::environment;
use crate::settings::Settings;
use crate::terminal::quoted;

/// Podman and Docker hide the CPU's energy counters in a container's own `/sys`.
const SYSFS_INSIDE: &str = "/host/sys";
/// What `/proc/self/ns/pid` reads outside every container.
const HOSTS_PROCESSES: &str = "pid:[4026531836]";

/// What starts a container.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Engine {
    /// Also Singularity
    #[value(alias = "singularity")]
    Apptainer,
    Podman,
    Docker,
}

impl Engine {
    /// The one that this process runs under, where that tells.
    fn around() -> Option<Self> {
        let marks = [
            ("/.singularity.d", Self::Apptainer),
            ("/run/.containerenv", Self::Podman),
            ("/.dockerenv", Self::Docker),
        ];
        let mark = marks.into_iter().find(|it| Path::new(it.0).exists());
        mark.map(|(_, engine)| engine)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Apptainer => "apptainer",
            Self::Podman => "podman",
            Self::Docker => "docker",
        }
    }

    /// The command up to our binds. The collector talks only to its own user.
    fn start(self) -> Vec<String> {
        let (user, group) = (ergscope_ownership::user(), rustix::process::getegid());
        let identity = match self {
            Self::Apptainer => {
                return vec!["apptainer exec --bind \"$PWD:$PWD\" --pwd \"$PWD\"".into()];
            }
            Self::Podman if user != 0 => "--userns keep-id".to_owned(),
            _ => format!("--user {user}:{}", group.as_raw()),
        };
        let name = self.name();
        vec![
            format!("{name} run --rm {identity} --uts host --security-opt label=disable"),
            "--volume \"$PWD:$PWD\" --workdir \"$PWD\"".into(),
        ]
    }

    fn bind(self, from: &Path, to: &Path) -> String {
        let flag = match self {
            Self::Apptainer => "--bind",
            Self::Podman | Self::Docker => "--volume",
        };
        let places = format!("{}:{}:ro", from.display(), to.display());
        format!("{flag} {}", quoted(&places))
    }

    fn sensors(self, sysfs: &Path) -> String {
        let bind = self.bind(sysfs, SYSFS_INSIDE.as_ref());
        format!("{bind} --env ERGSCOPE_SYSFS={SYSFS_INSIDE}")
    }

    /// For those that this machine has.
    fn gpus(self) -> impl Iterator<Item = String> {
        let nvidia = Path::new("/dev/nvidiactl").exists().then(|| match self {
            Self::Apptainer => "--nv".to_owned(),
            Self::Podman => "--device nvidia.com/gpu=all".to_owned(),
            Self::Docker => "--gpus all".to_owned(),
        });
        let devices = "--device /dev/kfd --device /dev/dri --group-add";
        let amd = fs::metadata("/dev/kfd").ok().map(|driver| match self {
            Self::Apptainer => "--rocm".to_owned(),
            Self::Podman => format!("{devices} keep-groups"),
            Self::Docker => format!("{devices} {}", driver.gid()),
        });
        nvidia.into_iter().chain(amd)
    }
}

/// Two commands for `engine`, or else for each: with ergscope inside, and with it outside.
pub fn commands(engine: Option<Engine>, settings: &Settings) -> Result<String> {
    let prefix = Prefix::unpack()?;
    let binary = env::current_exe().context("cannot find ergscope's own file")?;
    let sysfs = std::path::absolute(&settings.sysfs)?;
    let word = |path: &Path| quoted(&path.to_string_lossy());
    let mut text = String::new();
    let engines = Engine::value_variants().iter();
    for &engine in engines.filter(|&&it| engine.is_none_or(|wanted| wanted == it)) {
        let mut outside = engine.start();
        outside.extend(engine.gpus());
        outside.extend([&binary, prefix.home()].map(|path| engine.bind(path, path)));
        let mut inside = outside.clone();
        inside.extend([
            format!("--env ERGSCOPE_HOME={}", word(prefix.home())),
            engine.sensors(&sysfs),
            format!("IMAGE {} run -- PROGRAM", word(&binary)),
        ]);

        // The variables' values differ with each run, and Apptainer takes none by its name alone.
        let mut run = "ergscope run --env-prefix APPTAINERENV_ --";
        if engine != Engine::Apptainer {
            run = "ergscope run --";
            let names = environment::names(&prefix, settings);
            let flags = Vec::from_iter(names.iter().map(|name| format!("--env {name}")));
            outside.push("--network host".into());
            outside.extend(flags.chunks(3).map(|line| line.join(" ")));
        }
        outside.insert(0, run.into());
        outside.push("IMAGE PROGRAM".into());

        for (place, lines) in [("inside", inside), ("outside", outside)] {
            let (name, command) = (engine.name(), lines.join(" \\\n  "));
            text += &format!("# {name}, with ergscope {place} the container\n{command}\n\n");
        }
    }
    Ok(text.trim_end().to_owned() + "\n")
}

/// What the container around this process lacks. `None` outside one.
pub fn diagnose(settings: &Settings, has_sensors: bool) -> Option<Result<String, Missing>> {
    let engine = Engine::around();
    let processes = fs::read_link("/proc/self/ns/pid");
    if engine.is_none() && !processes.is_ok_and(|it| it != Path::new(HOSTS_PROCESSES)) {
        return None;
    }
    let all = "on the host, `ergscope doctor --container` prints all binds and variables";
    let address = env::var(environment::COLLECTOR).unwrap_or_default();
    let reach = |door| Channel::connect(&desk_of(door), Duration::from_secs(1));
    Some(match address.get(1..).map(reach) {
        Some(Ok(_)) => Ok("the `ergscope run` around this command is in reach".to_owned()),
        Some(Err(cause)) => Err(Missing::new(
            format!("the `ergscope run` around this command is out of reach: {cause}"),
            format!("give the container the host's network and your own user id; {all}"),
        )),
        None if !has_sensors && settings.sysfs == Settings::default().sysfs => {
            let flags = |engine: Engine| format!("`{}`", engine.sensors(&settings.sysfs));
            let flags = engine.map(flags).unwrap_or_else(|| {
                let [apptainer, others] = [Engine::Apptainer, Engine::Docker].map(flags);
                format!("{apptainer} (Apptainer) or {others} (Podman, Docker)")
            });
            Err(Missing::new(
                "it shows no energy sensor, and may hide the host's",
                format!("start it with {flags}; {all}"),
            ))
        }
        None => Ok(all.to_owned()),
    })
}
