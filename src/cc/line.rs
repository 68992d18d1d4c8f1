//! Reads from a compiler's arguments what it is asked to do.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// Response files may name each other, and themselves.
const MOST_RESPONSE_FILES: usize = 2000;

/// Flags whose value is the next word, which is then no input.
const TAKE_A_VALUE: &str = "-o -x -I -L -D -U -J -B -T -u -z -e -A -l -MF -MT -MQ -MJ -include \
    -imacros -isystem -iquote -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot \
    -imultilib -include-pch --sysroot --param -aux-info -dumpbase -dumpbase-ext -dumpdir -specs \
    -wrapper -target -arch -mllvm -mmlir -module-dir -fintrinsic-modules-path -Xlinker \
    -Xassembler -Xpreprocessor -Xclang -Xflang -Xarch_host -Xarch_device -Xopenmp-target \
    -Xoffload-linker -Xcuda-ptxas --serialize-diagnostics -Xcompiler --compiler-options \
    --linker-options -Xptxas -Xnvlink -Xcudafe -Xfatbin -ccbin --compiler-bindir -gencode \
    --generate-code -code --gpu-architecture --gpu-code -rdc --relocatable-device-code -cudart \
    --cudart -std --std -odir --output-file -maxrregcount -t --threads -default-stream";

const STOP_BEFORE_CODE: &str = "-E -M -MM -fsyntax-only --preprocess --generate-dependencies \
    --analyze -ptx --ptx -cubin --cubin -fatbin --fatbin -optix-ir --genco --cuda-device-only \
    --offload-device-only";

const STOP_BEFORE_LINKING: &str = "-c -S -r --compile --assemble --precompile -dc --device-c -dw \
    --device-w -dlink --device-link -lib --lib -cuda --cuda --emit-static-lib";

/// The recorder is a shared library for the usual ABI.
const WITHOUT_RECORDER: &str = "-nostdlib -nodefaultlibs -nolibc -m32 -mx32 -m16";

const C_EXTENSIONS: &str = "c i cc cp cxx cpp CPP c++ C ii m mm M cu hip cppm ccm cxxm ixx";
const HEADER_EXTENSIONS: &str = "h hh H hp hxx hpp HPP h++ tcc";
const FORTRAN_EXTENSIONS: &str = "f for ftn fpp f77 f90 f95 f03 f08 f18 fi cuf";

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// What a word of the line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Flag,
    /// It follows its flag.
    Value,
    C,
    Header,
    Fortran,
    /// An object, a library or assembly.
    OtherInput,
}

/// A compiler's arguments, with those of its response files.
#[derive(Debug, Default)]
pub struct Line {
    pub words: Vec<(OsString, Role)>,
    pub has_inputs: bool,
    pub has_sources: bool,
    pub has_fortran: bool,
    pub generates_code: bool,
    pub links: bool,
    pub is_static: bool,
    pub can_load_recorder: bool,
    pub has_debug_flag: bool,
    /// Whether the compiler builds device code too.
    pub offloads: bool,
    /// Those of `-isystem` that hold none of the sources.
    pub system_folders: Vec<String>,
    /// nvcc's `-ccbin`.
    pub host_compiler: Option<OsString>,
    /// The flags with which MPICH's wrappers are given another compiler.
    pub compiler_choices: Vec<OsString>,
}

impl Line {
    pub fn read(words: &[OsString]) -> Self {
        let mut line = Self {
            generates_code: true,
            links: true,
            can_load_recorder: true,
            ..Self::default()
        };
        let (mut words, mut language) = (expanded(words).into_iter(), String::new());
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            if text == "-" || !text.starts_with('-') {
                line.offloads |= text.ends_with(".cu") || text.ends_with(".hip");
                line.words.push((word, role_of_input(&text, &language)));
                continue;
            }
            let value = is_among(&text, TAKE_A_VALUE)
                .then(|| words.next())
                .flatten();
            let value_of = |flag: &str| match &value {
                Some(value) => (text == flag).then(|| value.to_string_lossy().into_owned()),
                None => Some(text.strip_prefix(flag)?.trim_start_matches('=').to_owned()),
            };
            language = value_of("-x").unwrap_or(language);
            line.system_folders.extend(value_of("-isystem"));
            let host = value_of("-ccbin").or_else(|| value_of("--compiler-bindir"));
            line.host_compiler = host.map(OsString::from).or(line.host_compiler);
            line.offloads |= language == "hip" || language == "cuda";
            line.take_flag(&text);
            line.words.push((word, Role::Flag));
            line.words.extend(value.map(|value| (value, Role::Value)));
        }
        line.sum_up();
        line
    }

    fn take_flag(&mut self, flag: &str) {
        let starts = |starts: &[&str]| starts.iter().any(|start| flag.starts_with(start));
        self.generates_code &= !is_among(flag, STOP_BEFORE_CODE);
        self.links &= self.generates_code && !is_among(flag, STOP_BEFORE_LINKING);
        self.is_static |= is_among(flag, "-static --static -static-pie");
        self.can_load_recorder &= !self.is_static && !is_among(flag, WITHOUT_RECORDER);
        self.has_debug_flag |= starts(&["-g", "--debug"]) && !starts(&["-gencode", "-gcc"]);
        self.offloads |= starts(&[
            "--offload-",
            "-fopenmp-targets",
            "-fsycl",
            "--cuda-gpu-arch",
        ]);
        if starts(&["-cc=", "-cxx=", "-fc=", "-f90=", "-f77="]) {
            self.compiler_choices.push(flag.into());
        }
    }

    fn sum_up(&mut self) {
        let has = |roles: &[Role]| self.words.iter().any(|(_, role)| roles.contains(role));
        self.has_fortran = has(&[Role::Fortran]);
        self.has_sources = has(&[Role::C, Role::Header, Role::Fortran]);
        self.has_inputs = self.has_sources || has(&[Role::OtherInput]);
        // A header alone is precompiled.
        self.links &= has(&[Role::C, Role::Fortran, Role::OtherInput]);
        let sources =
            (self.words.iter()).filter(|(_, role)| matches!(role, Role::C | Role::Fortran));
        let sources: Vec<_> = sources.map(|(path, _)| path.to_string_lossy()).collect();
        // GCC looks for each anywhere in a path, and splits them at commas.
        self.system_folders.retain_mut(|folder| {
            *folder = format!("{}/", folder.trim_end_matches('/'));
            let holds_source = sources.iter().any(|path| path.contains(&**folder));
            folder.starts_with('/')
                && folder.len() > 1
                && !folder.contains([',', ' '])
                && !holds_source
        });
    }
}

fn role_of_input(path: &str, language: &str) -> Role {
    let extension = Path::new(path).extension().and_then(OsStr::to_str);
    let extension = extension.unwrap_or_default();
    match language {
        "" | "none" if is_among(extension, C_EXTENSIONS) => Role::C,
        "" | "none" if is_among(extension, HEADER_EXTENSIONS) => Role::Header,
        "" | "none" if is_among(&extension.to_lowercase(), FORTRAN_EXTENSIONS) => Role::Fortran,
        "" | "none" | "assembler" | "assembler-with-cpp" | "ir" => Role::OtherInput,
        _ if language.ends_with("-header") => Role::Header,
        _ if language.starts_with('f') => Role::Fortran,
        _ => Role::C,
    }
}

/// With each `@FILE` that can be read replaced by its words. nvcc's are only added to the line.
fn expanded(words: &[OsString]) -> Vec<OsString> {
    let mut waiting: Vec<OsString> = words.iter().rev().cloned().collect();
    let (mut done, mut files) = (Vec::new(), 0);
    while let Some(word) = waiting.pop() {
        let path = match word.as_bytes() {
            [b'@', path @ ..] => Some(OsStr::from_bytes(path).to_owned()),
            b"--options-file" | b"-optf" => waiting.pop(),
            _ => None,
        };
        // A pipe can be read only once, and that is for the compiler to do.
        let path = path.filter(|path| files < MOST_RESPONSE_FILES && Path::new(path).is_file());
        match path.and_then(|path| fs::read(path).ok()) {
            Some(text) => {
                waiting.extend(split(&text).into_iter().rev());
                files += 1;
            }
            None => done.push(word),
        }
    }
    done
}

/// As GCC splits a response file: at blanks, but for quotes and backslashes.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (_, b'\\') => word.get_or_insert_default().extend(bytes.next()),
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'\'') => (quote, _) = (Some(byte), word.get_or_insert_default()),
            (None, _) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words
        .into_iter()
        .chain(word)
        .map(OsString::from_vec)
        .collect()
}
