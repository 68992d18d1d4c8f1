//! Tells a return address from other words on a stack, by the instruction before it.

use crate::memory;

pub enum Calls {
    Surely,
    Perhaps,
}

/// Whether the instruction before `address` calls the function that starts at `function`, which
/// is 0 if unknown. Only x86-64 keeps return addresses where a search finds them.
pub fn calls(pid: u32, address: u64, function: u64) -> Option<Calls> {
    cfg!(target_arch = "x86_64").then_some(())?;
    let code = memory::read(pid, address.wrapping_sub(7), 7);
    let Call::Direct(distance) = call_in(code.try_into().ok()?)? else {
        return Some(Calls::Perhaps);
    };
    match address.wrapping_add_signed(distance.into()) {
        target if target == function => Some(Calls::Surely),
        target => {
            (function == 0 || is_stub(&memory::read(pid, target, 8))).then_some(Calls::Perhaps)
        }
    }
}

#[derive(Debug, PartialEq)]
enum Call {
    Direct(i32),
    Indirect,
}

/// The call with which `code` ends.
fn call_in(code: [u8; 7]) -> Option<Call> {
    if let [.., 0xe8, a, b, c, d] = code {
        return Some(Call::Direct(i32::from_le_bytes([a, b, c, d])));
    }
    // `ff /2`, whose second byte gives the length of the rest.
    let is_indirect = |rest: &[u8]| {
        let &[0xff, operand, ref rest @ ..] = rest else {
            return false;
        };
        let (mode, base) = (operand >> 6, operand & 7);
        let has_index = mode != 3 && base == 4;
        let base = if has_index {
            rest.first().map_or(0, |it| it & 7)
        } else {
            base
        };
        let displacement = [if base == 5 { 4 } else { 0 }, 1, 4, 0][usize::from(mode)];
        operand >> 3 & 7 == 2 && rest.len() == usize::from(has_index) + displacement
    };
    (0..code.len())
        .any(|start| is_indirect(&code[start..]))
        .then_some(Call::Indirect)
}

/// Whether `code` only jumps through a table, as a call into a library does.
fn is_stub(code: &[u8]) -> bool {
    let code = code.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(code);
    code.starts_with(b"\xff\x25") || code.starts_with(b"\xf2\xff\x25")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_told_from_other_instructions() {
        let ending_in = |end: &[u8]| {
            let mut code = [0x90; 7];
            code[7 - end.len()..].copy_from_slice(end);
            call_in(code)
        };
        assert_eq!(ending_in(b"\xe8\xfb\xff\xff\xff"), Some(Call::Direct(-5)));
        let indirect: [&[u8]; 6] = [
            b"\xff\xd0",
            b"\x41\xff\xd4",
            b"\xff\x50\x18",
            b"\xff\x90\x38\x03\0\0",
            b"\xff\x15\x10\x20\0\0",
            b"\xff\x14\xc5\x10\x20\0\0",
        ];
        for code in indirect {
            assert_eq!(ending_in(code), Some(Call::Indirect), "{code:x?}");
        }
        for code in [
            &b"\xff\xe0"[..],
            b"\xc3",
            b"\xff\x50\x18\x90",
            b"\xe9\0\0\0\0",
        ] {
            assert_eq!(ending_in(code), None, "{code:x?}");
        }
    }
}
