//! Reads the table of MPI's functions.
//!
//! It is text, so that a process without MPI has nothing of it to relocate or even to page in.

use crate::stubs::MAX_ARGUMENTS;
use crate::table::{Table, hash_of};

const ROWS: &str = include_str!("functions.txt");

/// Defines an enum, and the word or letter that stands for each variant in the table.
macro_rules! spelt {
    ($(#[$doc:meta])* $name:ident: $text:ty { $($variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant,)* }

        impl $name {
            fn parse(word: $text) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

spelt! {
    /// What is recorded of a call besides its time.
    Action: &str {
        Time = "time",
        Init = "init",
        Finalize = "finalize",
        Abort = "abort",
        Join = "join",
        Leave = "leave",
        Duplicate = "duplicate",
        Derive = "derive",
        Assemble = "assemble",
        NewWindow = "new-window",
        NewFile = "new-file",
        Free = "free",
        FreeWindow = "free-window",
        FreeFile = "free-file",
        FreeType = "free-type",
        Send = "send",
        Receive = "receive",
        SendReceive = "send-receive",
        Probe = "probe",
        Match = "match",
        Start = "start",
        FinishAll = "finish-all",
        FinishAny = "finish-any",
        FinishSome = "finish-some",
        Cancel = "cancel",
        Abandon = "abandon",
        Meet = "meet",
        Barrier = "barrier",
        Broadcast = "broadcast",
        Reduce = "reduce",
        Allreduce = "allreduce",
        Scan = "scan",
        Exscan = "exscan",
        Gather = "gather",
        Scatter = "scatter",
        Allgather = "allgather",
        Alltoall = "alltoall",
        ReduceScatter = "reduce-scatter",
        GatherNear = "gather-near",
        SwapNear = "swap-near",
        Put = "put",
        Get = "get",
        Fetch = "fetch",
        Compare = "compare",
        Read = "read",
        ReadAll = "read-all",
        Write = "write",
        WriteAll = "write-all",
    }
}

spelt! {
    /// What an argument stands for.
    Role: u8 {
        Buffer = b'b',
        Count = b'n',
        Type = b't',
        Counts = b'v',
        Types = b'w',
        Partitions = b'k',
        TakenBuffer = b'B',
        TakenCount = b'N',
        TakenType = b'T',
        TakenCounts = b'V',
        TakenTypes = b'W',
        Peer = b'p',
        Tag = b'g',
        Source = b'P',
        SourceTag = b'G',
        Communicator = b'c',
        Window = b'x',
        File = b'f',
        Object = b'o',
        Request = b'q',
        Length = b'l',
        Status = b's',
        Index = b'i',
        Done = b'd',
        Operation = b'e',
    }
}

/// One form of one function.
#[derive(Clone, Copy)]
pub struct Function {
    pub action: Action,
    /// How many words a call passes, at most.
    pub arguments: u8,
    /// Whether its counts are `MPI_Count`s.
    pub is_large: bool,
    /// Whether its request does nothing until it is started.
    pub is_persistent: bool,
    /// By role: the argument's number from 1, or 0.
    places: [u8; 32],
}

impl Function {
    /// The index of the argument in this role.
    #[inline(always)]
    pub fn place(&self, role: Role) -> Option<usize> {
        usize::from(*self.places.get(role as usize)?).checked_sub(1)
    }

    fn parse(row: &str, is_fortran: bool) -> Option<Self> {
        let mut words = row.split_ascii_whitespace();
        let (name, action) = (words.next()?, Action::parse(words.next()?)?);
        let letters = words.next().unwrap_or_default();
        let mut places = [0; 32];
        for (number, letter) in (1..).zip(letters.bytes()) {
            if let Some(role) = Role::parse(letter) {
                *places.get_mut(role as usize)? = number;
            }
        }
        // Fortran adds the error code, and the length of each text.
        let added = 1 + letters.bytes().filter(|&letter| letter == b'$').count();
        Some(Self {
            action,
            arguments: (letters.len() + if is_fortran { added } else { 0 }) as u8,
            is_large: places.get(Role::Partitions as usize) != Some(&0),
            is_persistent: name.ends_with("_init"),
            places,
        })
    }
}

/// The table's rows by name.
pub struct Functions(Table<&'static str>);

fn rows() -> impl Iterator<Item = &'static str> {
    (ROWS.lines()).filter(|row| !row.is_empty() && !row.starts_with('#'))
}

impl Functions {
    /// `None` if memory is short.
    pub fn read() -> Option<Self> {
        let mut table = Table::new();
        for row in rows() {
            table.insert(hash_of(row.split(' ').next()?.as_bytes()), row)?;
        }
        Some(Self(table))
    }

    /// The function with this C name.
    pub fn find(&self, name: &[u8], is_fortran: bool) -> Function {
        let row = |name| Function::parse(self.0.get(hash_of(name))?, is_fortran);
        let listed = name.strip_prefix(b"MPI_").and_then(|name| {
            row(name).or_else(|| {
                Some(Function {
                    is_large: true,
                    ..row(name.strip_suffix(b"_c")?)?
                })
            })
        });
        listed.unwrap_or(Function {
            action: Action::Time,
            arguments: MAX_ARGUMENTS as u8,
            is_large: false,
            is_persistent: false,
            places: [0; 32],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_parses_and_fits_a_forwarded_call() {
        for row in rows() {
            let is_fortran = !row.starts_with("T_");
            let function = Function::parse(row, is_fortran).expect(row);
            assert!(usize::from(function.arguments) <= MAX_ARGUMENTS, "{row}");
            let letters = row.split_whitespace().nth(2).unwrap_or_default().bytes();
            let roles = letters.filter(|letter| !b".$".contains(letter)).count();
            let found = function.places.iter().filter(|&&place| place != 0).count();
            assert_eq!(roles, found, "{row}");
        }
    }
}
