//! Configs and options that a user defines in JSON.

use crate::json::{Json, joined};
use crate::options::{self, BUILT_IN, BuiltIn, CATEGORIES, has};
use crate::scanner::quoted;
use crate::services::SERVICES;
use crate::{Values, boolean};

/// What a user has defined so far.
#[derive(Clone, Default)]
pub struct Specs {
    configs: Vec<Json>,
    options: Vec<Json>,
}

/// A config of either kind.
#[derive(Clone)]
pub enum Spec {
    BuiltIn(&'static BuiltIn),
    Defined(Json),
}

pub fn name_of(spec: &Json) -> &str {
    match spec.get("name") {
        Some(Json::Text(name)) => name,
        _ => "",
    }
}

fn named(spec: &Json) -> Result<Json, String> {
    let shown: String = spec.text().chars().take(48).collect();
    match name_of(spec) {
        "" => Err(format!("'name' missing in spec: {shown}")),
        _ => Ok(spec.clone()),
    }
}

impl Specs {
    /// One config, a list of them, or an object with `configs` and `options`.
    pub fn load(&mut self, file: &Json) -> Result<(), String> {
        if file.get("name").is_some() || file.entries().is_empty() {
            return self.add_configs(file.items());
        }
        self.add_options(file.items_of("options"))?;
        self.add_configs(file.items_of("configs"))
    }

    pub fn add_configs(&mut self, specs: &[Json]) -> Result<(), String> {
        for spec in specs {
            if self.find(name_of(spec)).is_some() {
                return Err(format!("{} already exists", name_of(spec)));
            }
            self.configs.push(named(spec)?);
        }
        Ok(())
    }

    pub fn add_options(&mut self, specs: &[Json]) -> Result<(), String> {
        for spec in specs {
            self.options.push(named(spec)?);
        }
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<Spec> {
        let built_in = BUILT_IN.iter().find(|config| has(config.names, name));
        let defined = || self.configs.iter().find(|spec| name_of(spec) == name);
        (built_in.map(Spec::BuiltIn)).or_else(|| defined().cloned().map(Spec::Defined))
    }

    pub fn config_names(&self) -> impl Iterator<Item = &str> {
        let built_in = BUILT_IN.iter().flat_map(|config| config.names.split(' '));
        built_in.chain(self.configs.iter().map(name_of))
    }

    /// Those of any config.
    pub fn option_names(&self) -> impl Iterator<Item = &str> {
        let own = self.configs.iter().flat_map(|it| it.items_of("options"));
        options::all().chain(self.options.iter().chain(own).map(name_of))
    }

    /// The user's options that `config` takes.
    pub fn defined_options<'a>(&'a self, config: &'a Spec) -> impl Iterator<Item = &'a Json> {
        let own = match config {
            Spec::BuiltIn(_) => &[],
            Spec::Defined(spec) => spec.items_of("options"),
        };
        let is_taken = |option: &&Json| {
            (option.get("category")).is_some_and(|category| config.takes(&category.text()))
        };
        own.iter().chain(self.options.iter().filter(is_taken))
    }

    /// All that `config` takes.
    pub fn options_of<'a>(&'a self, config: &'a Spec) -> impl Iterator<Item = &'a str> {
        let own = match config {
            Spec::BuiltIn(config) => config.own_options,
            Spec::Defined(_) => "",
        };
        let shared = CATEGORIES.iter().filter(|it| config.takes(it.0));
        (shared.map(|it| it.1).chain([own]))
            .flat_map(str::split_ascii_whitespace)
            .chain(self.defined_options(config).map(name_of))
    }
}

impl Spec {
    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(config) => config.names.split(' ').next().unwrap_or_default(),
            Self::Defined(spec) => name_of(spec),
        }
    }

    fn takes(&self, category: &str) -> bool {
        match self {
            Self::BuiltIn(config) => has(config.categories, category),
            Self::Defined(spec) => {
                (spec.items_of("categories").iter()).any(|it| it.text() == category)
            }
        }
    }
}

/// Checks a defined option's value, and says whether it asks for anything.
pub fn is_enabled(option: &Json, value: &str) -> Result<bool, String> {
    match option.get("type").map(Json::text).as_deref() {
        Some("bool") => boolean(value).ok_or_else(|| options::invalid(name_of(option), value)),
        _ => Ok(true),
    }
}

/// Adds a spec's services and variables; `value` replaces `{}` in them.
pub fn add_variables(spec: &Json, value: &str, variables: &mut Values) {
    for (key, text) in spec.get("config").map_or(&[][..], Json::entries) {
        variables.insert(key.clone(), text.text().replace("{}", value));
    }
    for service in spec.items_of("services") {
        let list = variables.entry(SERVICES.into()).or_default();
        list.extend([if list.is_empty() { "" } else { "," }, &service.text()]);
    }
}

/// The CalQL that an option adds at `level`, which is `local` or `cross`.
pub fn query(option: &Json, level: &str) -> Option<String> {
    let queries = option.get("query")?;
    if let Some(text) = queries.get(level) {
        return Some(text.text());
    }
    let is_wanted = |query: &&Json| query.get("level").is_some_and(|it| it.text() == level);
    let clauses = queries.items().iter().find(is_wanted)?.entries();
    let clause = |(keyword, terms): &(String, Json)| {
        format!(" {keyword} {}", joined(terms.items().iter().map(term)))
    };
    Some(String::from_iter(
        clauses.iter().filter(|it| it.0 != "level").map(clause),
    ))
}

fn term(term: &Json) -> String {
    let Some(expression) = term.get("expr") else {
        return term.text();
    };
    let suffix = |word| Some(format!(" {word} {}", quoted(&term.get(word)?.text())));
    expression.text() + &String::from_iter(["as", "unit"].into_iter().filter_map(suffix))
}

/// Whether an option needs nothing but what every config records.
pub fn is_only_a_query(option: &Json) -> bool {
    let is_basic = |service: &Json| has("event aggregate timer timestamp", &service.text());
    let sets = |key| option.get(key).is_some();
    option.items_of("services").iter().all(is_basic) && !sets("config") && !sets("inherit")
}
