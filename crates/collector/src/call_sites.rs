//! Names the callers that `--call-stacks` puts into a launch's call path.

use ergscope_model::{Frame, Location};

use crate::functions::Functions;

/// What the vendors' compilers and static runtimes put between the program and the driver.
const STUBS: [&str; 4] = [
    "__device_stub__",
    "__cudart",
    "libcudart_static_",
    "__cudaLaunch",
];

/// `function@file:line` for the call at an offset that was learnt, unless it is a stub's.
pub fn name(functions: &Functions, file: &[u8], offset: u64) -> Option<String> {
    let line = || functions.line(file, offset);
    match functions
        .location(file, offset)
        .filter(|it| !it.frames.is_empty())
    {
        Some(location) => spell(caller_in(location)?, line),
        None => Some(line()),
    }
}

fn spell(frame: &Frame, without_line: impl FnOnce() -> String) -> Option<String> {
    // A function's parameters and the rest of its path would bury the line.
    let function = frame.function.replace("(anonymous namespace)::", "");
    let function = function.split('(').next()?;
    Some(match frame.file.as_deref().zip(frame.line) {
        Some((path, line)) => format!("{function}@{}:{line}", path.rsplit('/').next()?),
        None => format!("{function}{}", without_line()),
    })
}

/// The innermost of the functions inlined there that the user wrote.
fn caller_in(location: &Location) -> Option<&Frame> {
    let frames = &location.frames;
    // nvcc's stub is called by a further one, which has the kernel's own name.
    let after_nvcc = frames
        .iter()
        .rposition(|it| it.function.contains("__device_stub__Z"));
    let mut frames = frames.iter().skip(after_nvcc.map_or(0, |stub| stub + 2));
    frames.find(|frame| !is_stub(&frame.function))
}

fn is_stub(function: &str) -> bool {
    let name = function.split(['<', '(']).next().unwrap_or_default();
    let name = name.rsplit(' ').next().unwrap_or_default();
    let is_runtime = ["cuda", "hip"].iter().any(|prefix| {
        let call = name.strip_prefix(prefix).unwrap_or_default();
        [
            "Launch",
            "Memcpy",
            "Memset",
            "Malloc",
            "Free",
            "GraphLaunch",
        ]
        .iter()
        .any(|it| call.starts_with(it))
    });
    is_runtime || name == "_start" || STUBS.iter().any(|stub| name.contains(stub))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(functions: &[&str]) -> Option<String> {
        let frames = functions.iter().zip(1..).map(|(&function, line)| Frame {
            function: function.into(),
            file: Some("/src/app.cu".into()),
            line: Some(line),
        });
        let location = Location {
            frames: frames.collect(),
            ..Location::default()
        };
        spell(caller_in(&location)?, String::new)
    }

    #[test]
    fn the_compilers_stubs_are_passed_over_whether_or_not_they_were_inlined() {
        let nvcc = [
            "cudaError cudaLaunchKernel<char>(char const*, dim3)",
            "__device_stub__Z4stepPf(float*)",
            "step(float*)",
            "(anonymous namespace)::solve(int)",
            "main",
        ];
        assert_eq!(site(&nvcc).unwrap(), "solve@app.cu:4");
        assert_eq!(site(&nvcc[..3]), None);
        let clang = ["ns::__device_stub__step(float*)", "hipster::solve()"];
        assert_eq!(site(&clang).unwrap(), "hipster::solve@app.cu:2");
        assert_eq!(site(&["libcudart_static_4d8b33a1"]), None);
    }
}
