//! Config strings, such as `runtime-report(output=stdout),region.count`.

use crate::json::Json;
use crate::scanner::Scanner;
use crate::specs::{self, Spec, Specs};
use crate::with_hint;
use crate::{Channel, Values, metadata, options, read, services};

const SEPARATORS: &str = ",=()";
const METADATA: &str = "metadata";
/// Each option outside brackets applies to each config.
const MAX_ITEMS: usize = 256;

type Arguments = Vec<(String, String)>;

/// What one `ConfigManager` knows: its defaults, and the configs that it has loaded.
#[derive(Clone, Default)]
pub struct Parser {
    specs: Specs,
    defaults: Arguments,
    /// With the config that each is for.
    own_defaults: Vec<(String, (String, String))>,
}

/// The meaning of a string without errors of syntax.
#[derive(Debug, Default)]
pub struct Parsed {
    /// In the string's order.
    pub channels: Vec<Channel>,
    /// Each channel's name, as the program knows it.
    pub names: Vec<String>,
    /// Words at the top level that are no config or option. A program may have its own.
    pub unknown: Values,
    /// What was asked for and will not be done.
    pub unsupported: Vec<String>,
}

/// One of [`Parsed::unknown`], with the config or option that it is nearest to.
pub fn hinted(word: &str) -> String {
    let specs = Specs::default();
    with_hint(word, specs.config_names().chain(specs.option_names()))
}

/// The error for one of [`Parsed::unknown`].
pub fn unknown_word(word: &str) -> String {
    format!("Unknown config or parameter: {}", hinted(word))
}

impl Parser {
    /// Sets an option for the configs that are parsed from now on, or for those of one name.
    pub fn set_default(&mut self, config: Option<&str>, key: &str, value: &str) {
        let argument = (key.into(), value.into());
        match config {
            Some(config) => self.own_defaults.push((config.into(), argument)),
            None => self.defaults.push(argument),
        }
    }

    /// Defines a config from JSON.
    pub fn add_config_spec(&mut self, json: &str) -> Result<(), String> {
        self.specs.add_configs(Json::parse(json)?.items())
    }

    /// Defines options from JSON.
    pub fn add_option_spec(&mut self, json: &str) -> Result<(), String> {
        self.specs.add_options(Json::parse(json)?.items())
    }

    /// Defines the configs and options in a file.
    pub fn load(&mut self, path: &str) -> Result<(), String> {
        let text = read(path).map_err(|why| format!("Could not open file {path}: {why}"))?;
        let loaded = Json::parse(&text).and_then(|file| self.specs.load(&file));
        loaded.map_err(|cause| format!("{path}: {cause}"))
    }

    /// The names of the configs that work.
    pub fn configs(&self) -> Vec<String> {
        let names = self.specs.config_names();
        let working = names.filter(|name| self.description(name).is_some());
        let mut names = Vec::from_iter(working.map(String::from));
        names.sort_unstable();
        names
    }

    /// What a config that works does.
    pub fn description(&self, name: &str) -> Option<String> {
        match self.specs.find(name)? {
            Spec::BuiltIn(config) => config.description.map(String::from),
            Spec::Defined(spec) => {
                Some(spec.get("description").map(Json::text).unwrap_or_default())
            }
        }
    }

    /// A config's name, its description, and the options that work.
    pub fn documentation(&self, name: &str) -> String {
        let (Some(config), Some(description)) = (self.specs.find(name), self.description(name))
        else {
            return format!("{name}: Not available");
        };
        let works = |option: &&str| {
            options::is_supported(config.name(), option)
                || !options::all().any(|known| known == *option)
        };
        let working = Vec::from_iter(self.specs.options_of(&config).filter(works));
        format!("{name}\n {description}\n  Options: {}", working.join(", "))
    }

    /// Options at the top level stay as defaults for later strings, as they do in Caliper.
    pub fn parse(&mut self, text: &str) -> Result<Parsed, String> {
        let (mut scanner, mut parsed) = (Scanner::new(text), Parsed::default());
        let (mut configs, mut items) = (Vec::new(), 0);
        let mut has_more = scanner.peek().is_some();
        while has_more {
            let word = scanner.word(SEPARATORS);
            if word == "load" {
                self.load_each(&mut scanner)?;
            } else if let Some(config) = self.specs.find(&word) {
                configs.push((self.arguments(&config, &mut scanner)?, config, word));
            } else if word == METADATA || self.is_option(&word) {
                let value = value(&word, &mut scanner)?.unwrap_or_else(|| "true".into());
                self.defaults.push((word, value));
            } else {
                let value = value(&word, &mut scanner)?.unwrap_or_default();
                parsed.unknown.insert(word, value);
            }
            has_more = scanner.take(',');
            items += 1;
            if has_more && items == MAX_ITEMS {
                return Err(format!(
                    "More than {MAX_ITEMS} configs and options; leave some out"
                ));
            }
        }
        if let Some(letter) = scanner.peek() {
            return Err(scanner.error(&format!("Unexpected '{letter}'")));
        }
        for (arguments, config, word) in configs {
            if let Some(channel) = self.resolve(&config, arguments, &mut parsed.unsupported)? {
                parsed.channels.push(channel);
                parsed.names.push(word);
            }
        }
        Ok(parsed)
    }

    fn is_option(&self, word: &str) -> bool {
        self.specs.option_names().any(|name| name == word)
    }

    fn load_each(&mut self, scanner: &mut Scanner<'_>) -> Result<(), String> {
        if !scanner.take('(') {
            return Err(scanner.error("Expected '(' after \"load\""));
        }
        loop {
            match scanner.word(",()").as_str() {
                "" => return Err(scanner.error("Expected filename for \"load\"")),
                path => self.load(path)?,
            }
            if scanner.take(')') {
                return Ok(());
            } else if !scanner.take(',') {
                return Err(scanner.error("Missing ')' after \"load(\""));
            }
        }
    }

    fn arguments(&self, config: &Spec, scanner: &mut Scanner<'_>) -> Result<Arguments, String> {
        let mut arguments = Arguments::new();
        if !scanner.take('(') {
            return Ok(arguments);
        }
        loop {
            let key = scanner.word(SEPARATORS);
            if key == METADATA || self.specs.options_of(config).any(|name| name == key) {
                let value = value(&key, scanner)?.unwrap_or_else(|| "true".into());
                arguments.push((key, value));
            } else if !key.is_empty() {
                let hinted = with_hint(&key, self.specs.options_of(config));
                return Err(format!("Unknown option: {hinted}"));
            }
            if scanner.take(')') {
                return Ok(arguments);
            } else if !scanner.take(',') {
                return Err(scanner.error("Expected ')'"));
            }
        }
    }

    /// The arguments, and then the defaults from the strongest to the weakest.
    fn with_defaults(&self, config: &Spec, mut arguments: Arguments) -> Arguments {
        let is_for_it = |name| {
            self.specs
                .find(name)
                .is_some_and(|it| it.name() == config.name())
        };
        let own = self.own_defaults.iter().filter(|it| is_for_it(&it.0));
        arguments.extend(own.map(|it| &it.1).chain(&self.defaults).cloned());
        if let Spec::Defined(spec) = config {
            let defaults = spec.get("defaults").map_or(&[][..], Json::entries);
            arguments.extend(defaults.iter().map(|it| (it.0.clone(), it.1.text())));
        }
        arguments
    }

    fn resolve(
        &self,
        config: &Spec,
        arguments: Arguments,
        unsupported: &mut Vec<String>,
    ) -> Result<Option<Channel>, String> {
        let (mut given, mut globals) = (Values::new(), Vec::new());
        for (key, value) in self.with_defaults(config, arguments) {
            if key == METADATA {
                globals.extend(metadata::globals(&value)?);
            } else if self.specs.options_of(config).any(|name| name == key) {
                given.entry(key).or_insert(value);
            } else if !self.is_option(&key) {
                unsupported.push(with_hint(&key, self.specs.option_names()));
            }
        }
        let channel = match config {
            Spec::BuiltIn(built_in) if built_in.description.is_none() => {
                unsupported.push(config.name().into());
                None
            }
            Spec::BuiltIn(_) => Some(self.built_in(config, given, unsupported)?),
            Spec::Defined(spec) => self.defined(config, spec, given, unsupported)?,
        };
        Ok(channel.map(|channel| Channel { globals, ..channel }))
    }

    fn defined_option<'a>(&'a self, config: &'a Spec, key: &str) -> Option<&'a Json> {
        let mut options = self.specs.defined_options(config);
        options.find(|option| specs::name_of(option) == key)
    }

    fn built_in(
        &self,
        config: &Spec,
        given: Values,
        unsupported: &mut Vec<String>,
    ) -> Result<Channel, String> {
        let (mut options, mut queries) = (Values::new(), Vec::new());
        for (key, value) in given {
            match self.defined_option(config, &key) {
                Some(option) if !specs::is_enabled(option, &value)? => {}
                Some(option) if !specs::is_only_a_query(option) => unsupported.push(key),
                Some(option) => queries.push((option, value)),
                None => {
                    let is_enabled = options::is_enabled(&key, &value)?;
                    match options::is_supported(config.name(), &key) {
                        true => options.extend([(key, value)]),
                        false => unsupported.extend(is_enabled.then_some(key)),
                    }
                }
            }
        }
        let has_series = options.get("timeseries").and_then(|it| crate::boolean(it));
        if config.name() == "spot" && has_series != Some(true) {
            let idle = options.keys().filter(|it| it.starts_with("timeseries."));
            unsupported.extend(idle.map(|it| format!("{it} (add timeseries)")));
        }
        for (option, value) in queries {
            for level in ["local", "cross"] {
                if let Some(query) = specs::query(option, level) {
                    let all = options.entry(format!("{level}_query")).or_default();
                    all.extend([" ", &query.replace("{}", &value)]);
                }
            }
        }
        Ok(Channel {
            config: config.name().into(),
            options,
            globals: Vec::new(),
        })
    }

    fn defined(
        &self,
        config: &Spec,
        spec: &Json,
        given: Values,
        unsupported: &mut Vec<String>,
    ) -> Result<Option<Channel>, String> {
        let mut variables = Values::new();
        specs::add_variables(spec, "", &mut variables);
        for (key, value) in given {
            match self.defined_option(config, &key) {
                Some(option) if !specs::is_enabled(option, &value)? => {}
                Some(option) => specs::add_variables(option, &value, &mut variables),
                None if !options::is_enabled(&key, &value)? => {}
                None if services::apply_option(&key, &value, &mut variables) => {}
                None => unsupported.push(key),
            }
        }
        Ok(services::service_channel(variables, unsupported))
    }
}

/// What follows a key, as `=word` or `(text)`.
fn value(key: &str, scanner: &mut Scanner<'_>) -> Result<Option<String>, String> {
    let before = *scanner;
    if scanner.take('=') {
        let word = Some(scanner.word(SEPARATORS)).filter(|word| !word.is_empty());
        let missing = || before.error(&format!("Expected value after \"{key}=\""));
        word.ok_or_else(missing).map(Some)
    } else if scanner.take('(') {
        let text = scanner.bracketed('(', ')');
        let text = text.ok_or_else(|| format!("Missing ')' after \"{key}(\""))?;
        Ok((!text.is_empty()).then(|| text.into()))
    } else {
        Ok(None)
    }
}
