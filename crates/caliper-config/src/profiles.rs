//! Where `CALI_*` variables come from: the program, the environment and `caliper.config`.

use std::collections::BTreeMap;

use crate::scanner::Scanner;
use crate::with_hint;
use crate::{Values, read};

const FILE: &str = "CALI_CONFIG_FILE";
const PROFILE: &str = "CALI_CONFIG_PROFILE";
/// Of one profile. Each holds a copy of its variables.
const MAX_NAMES: usize = 16;

const BUILT_IN: &str = r#"
# [serial-trace] [event-trace] [thread-trace]
CALI_SERVICES_ENABLE=event,trace,timer,recorder
# [runtime-report]
CALI_SERVICES_ENABLE=event,aggregate,timer,report
CALI_REPORT_FILENAME=stderr
CALI_REPORT_CONFIG="select inclusive_scale(sum#time.duration.ns,1e-9) as \"Inclusive time\",scale(sum#time.duration.ns,1e-9) as \"Exclusive time\",percent_total(sum#time.duration.ns) as \"Time %\" group by path format tree"
# [mpi-runtime-report]
CALI_SERVICES_ENABLE=event,aggregate,timer,mpi,mpireport
CALI_MPIREPORT_FILENAME=stderr
CALI_MPIREPORT_LOCAL_CONFIG="select scale(sum#time.duration.ns,1e-9) group by path"
CALI_MPIREPORT_CONFIG="select min(scale#sum#time.duration.ns) as \"Min time/rank\",max(scale#sum#time.duration.ns) as \"Max time/rank\",avg(scale#sum#time.duration.ns) as \"Avg time/rank\",percent_total(scale#sum#time.duration.ns) as \"Time % (total)\" group by path format tree"
"#;

/// The sources of variables but the files, which rank just above `preset`.
#[derive(Clone, Default)]
pub struct Layers {
    /// From `cali_config_preset`: the weakest.
    pub preset: Values,
    /// Every `CALI_*` variable of the process.
    pub environment: Values,
    /// From `cali_config_set`: the strongest.
    pub set: Values,
}

impl Layers {
    /// The variables in force. Files and profiles that are missing go to `unsupported`.
    pub fn resolve(&self, unsupported: &mut Vec<String>) -> Values {
        let mut profiles = BTreeMap::new();
        read_profiles(BUILT_IN, &mut profiles);
        let chosen = self.around(&self.preset).remove(FILE);
        for path in chosen.as_deref().unwrap_or("caliper.config").split(',') {
            match read(path) {
                Ok(text) => read_profiles(&text, &mut profiles),
                Err(why) if chosen.is_some() => unsupported.push(format!("{FILE}={path} ({why})")),
                Err(_) => {}
            }
        }
        let mut weaker = self.preset.clone();
        weaker.extend(profiles.get("default").cloned().unwrap_or_default());
        let names = self.around(&weaker).remove(PROFILE).unwrap_or_default();
        for name in crate::services::list(&names).filter(|&name| name != "default") {
            match profiles.get(name) {
                Some(profile) => weaker.extend(profile.clone()),
                None => {
                    let hinted = with_hint(name, profiles.keys().map(String::as_str));
                    unsupported.push(format!("{PROFILE}={hinted}"));
                }
            }
        }
        self.around(&weaker)
    }

    fn around(&self, weaker: &Values) -> Values {
        let mut all = weaker.clone();
        all.extend(self.environment.clone());
        all.extend(self.set.clone());
        all
    }
}

/// Lines of `NAME=value`, under comments that name their profiles in brackets.
fn read_profiles(text: &str, profiles: &mut BTreeMap<String, Values>) {
    let mut current = Vec::from(["default"]);
    for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']) {
        if let Some(comment) = line.trim_start().strip_prefix('#') {
            let opened = comment.split('[').skip(1);
            let names = opened.filter_map(|it| Some(it.split_once(']')?.0.trim()));
            let names = Vec::from_iter(names.take(MAX_NAMES));
            current = if names.is_empty() { current } else { names };
        } else if let Some((key, value)) = line.split_once('=') {
            let value = match value.contains('"') {
                true => Scanner::new(value).word(""),
                false => value.split(" #").next().unwrap_or_default().trim().into(),
            };
            for &name in &current {
                let profile = profiles.entry(name.into()).or_default();
                profile.insert(key.trim().into(), value.clone());
            }
        }
    }
}
