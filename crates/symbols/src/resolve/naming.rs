//! Joins what the symbol table and the debug information say of an address into a [`Location`].

use std::borrow::Cow;
use std::sync::Arc;

use ergscope_model::{Frame, Location};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Function;
use crate::demangle;

/// What compilers append to the parts and the specialised copies of a function.
const COPIES: [&str; 9] = [
    "cold",
    "constprop",
    "isra",
    "part",
    "lto_priv",
    "localalias",
    "llvm",
    "specialized",
    "__uniq",
];

/// Makes each text once, however many addresses share it.
#[derive(Default)]
pub struct Texts(FxHashSet<Arc<str>>);

impl Texts {
    pub fn get(&mut self, text: &str) -> Arc<str> {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            self.0.insert(Arc::clone(&text));
            text
        })
    }

    /// `..` stays, because the folder before it may be a link.
    pub fn path(&mut self, path: &str) -> Arc<str> {
        match path.contains("/./") {
            true => self.path(&path.replace("/./", "/")),
            false => self.get(path),
        }
    }
}

/// A frame as the debug information gives it.
#[derive(Clone, Default)]
pub struct RawFrame {
    pub symbol: Option<Arc<str>>,
    pub is_fortran: bool,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
}

/// All that was found about one address.
pub struct Findings {
    pub address: u64,
    pub function: Option<Function>,
    pub frames: Vec<RawFrame>,
}

pub fn locations(mut findings: Vec<Findings>, texts: &mut Texts) -> Vec<Location> {
    for found in &mut findings {
        // The table has the better name for the real function: the one that callers use, and a
        // qualified one where the debug information has only `operator()`.
        if let Some(function) = &found.function {
            if found.frames.is_empty() {
                found.frames.push(RawFrame::default());
            }
            let real = found.frames.len() - 1;
            found.frames[real].symbol = Some(texts.get(&function.symbol));
        }
    }
    let frames = findings.iter().flat_map(|found| &found.frames);
    let symbols = frames.filter_map(|frame| Some((frame.symbol.clone()?, frame.is_fortran)));
    let names = readable(symbols.collect());
    let unnamed = texts.get("(unknown)");
    let location = |found: Findings| {
        let frames = found.frames.into_iter().map(|frame| Frame {
            function: Arc::clone(match frame.symbol {
                Some(symbol) => &names[&(symbol, frame.is_fortran)],
                None => &unnamed,
            }),
            file: frame.file,
            line: frame.line,
        });
        let start = found.function.as_ref().map_or(0, |it| it.address);
        Location {
            symbol: found.function.map(|function| texts.get(&function.symbol)),
            offset: found.address.wrapping_sub(start),
            frames: frames.collect(),
            instruction: None,
        }
    };
    findings.into_iter().map(location).collect()
}

/// A symbol, and whether it is known to be Fortran's.
type Symbol = (Arc<str>, bool);

fn readable(symbols: FxHashSet<Symbol>) -> FxHashMap<Symbol, Arc<str>> {
    let symbols: Vec<Symbol> = symbols.into_iter().collect();
    let stems: Vec<_> = symbols.iter().map(|(symbol, _)| stem(symbol)).collect();
    let stems: Vec<&str> = stems.iter().map(AsRef::as_ref).collect();
    let names = symbols.iter().zip(demangle(&stems)).map(|(symbol, name)| {
        let name = fortran(&name, symbol.1).unwrap_or_else(|| without_nvcc_scopes(&name));
        let stub = if symbol.0.ends_with("@plt") {
            "@plt"
        } else {
            ""
        };
        (symbol.clone(), format!("{name}{stub}").into())
    });
    names.collect()
}

/// The symbol of the function that the programmer wrote.
fn stem(symbol: &str) -> Cow<'_, str> {
    let symbol = symbol.strip_suffix("@plt").unwrap_or(symbol);
    // ptxas copies a device function into each kernel that calls it, as `$kernel$function`.
    let copied = symbol.strip_prefix('$').and_then(|it| it.split_once('$'));
    let symbol = copied.map_or(symbol, |(_, function)| function);
    if !symbol.contains('.') {
        return symbol.into();
    }
    let mut parts = symbol.split('.');
    let mut kept: Vec<_> = parts.next().into_iter().collect();
    let mut in_copy = false;
    for part in parts {
        let is_number = !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        in_copy = COPIES.contains(&part) || in_copy && is_number;
        kept.extend((!in_copy).then_some(part));
    }
    kept.join(".").into()
}

/// nvcc puts static functions in a namespace that it names after the file and a hash.
fn without_nvcc_scopes(name: &str) -> String {
    const START: &str = "_INTERNAL_";
    let mut pieces = name.split(START);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_scope = |(scope, _): &(&str, &str)| {
            let (hash, file) = scope.split_once('_').unwrap_or_default();
            let is_word = file
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_');
            hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && is_word
        };
        match piece.split_once("::").filter(is_scope) {
            Some((_, rest)) => plain += rest,
            None => plain.extend([START, piece]),
        }
    }
    plain
}

/// `module::procedure`, from the spellings of gfortran, flang and Intel's compilers.
fn fortran(symbol: &str, is_known: bool) -> Option<String> {
    let (symbol, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    let is_name = |name: &&str| {
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        name.starts_with(|c: char| c.is_ascii_lowercase()) && name.bytes().all(is_plain)
    };
    let parts: Vec<&str> = if let Some(rest) = symbol.strip_prefix("__") {
        rest.split_once("_MOD_").map(<[_; 2]>::from)?.into()
    } else if let Some(rest) = symbol.strip_prefix("_Q") {
        let scopes = ['M', 'S', 'F', 'P'];
        let parts = rest.strip_prefix(scopes)?.split(scopes);
        parts.filter(|part| !part.is_empty()).collect()
    } else {
        // Without debug information, `dgemm_` may as well be C.
        let symbol = symbol.strip_suffix('_').filter(|_| is_known)?;
        symbol.splitn(2, "_mp_").collect()
    };
    (!parts.is_empty() && parts.iter().all(is_name)).then(|| parts.join("::") + suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_get_the_names_that_their_authors_wrote() {
        for (symbol, is_fortran, name) in [
            ("solve.constprop.0.isra.0.cold", false, "solve"),
            ("solve._omp_fn.0", false, "solve._omp_fn.0"),
            ("solve._omp_fn.1.cold", false, "solve._omp_fn.1"),
            ("_Z4stepi.part.0", false, "step(int)"),
            ("_Z4stepi@plt", false, "step(int)@plt"),
            ("$_Z3hotPf$_Z5apartf", false, "apart(float)"),
            (
                "_ZN32_INTERNAL_e6490346_6_app_cu_axpy3addEi",
                false,
                "add(int)",
            ),
            ("_ZN13NO_INTERNAL_X3addEi", false, "NO_INTERNAL_X::add(int)"),
            (".plt.got", false, ".plt.got"),
            ("__heat_MOD_step", false, "heat::step"),
            ("__heat_MOD_step._omp_fn.0", true, "heat::step._omp_fn.0"),
            ("_QMheatFstepPinner", false, "heat::step::inner"),
            ("_QPdgemm", false, "dgemm"),
            ("_QQmain", true, "_QQmain"),
            ("heat_mp_step_", true, "heat::step"),
            ("dgemm_", true, "dgemm"),
            ("dgemm_", false, "dgemm_"),
            ("MAIN__", true, "MAIN__"),
            ("__libc_start_main", false, "__libc_start_main"),
        ] {
            let symbol = (Arc::from(symbol), is_fortran);
            let names = readable([symbol.clone()].into_iter().collect());
            assert_eq!(&*names[&symbol], name);
        }
    }
}
