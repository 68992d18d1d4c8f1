//! Follows a stack from the interrupted instruction to the thread's entry.

use ergscope_model::{Place, Reach, Samples};
use ergscope_wire::stacks::STACK_POINTER;

use crate::image::Images;
use crate::memory::Memory;
use crate::origin::Origin;
use crate::rules::{Caller, Registers};
use crate::search::{self, Calls};
use crate::space::Space;

/// Of a deeper stack, half of these are kept at each end.
const KEPT_FRAMES: usize = 1024;
/// A deeper stack is cut.
const MAX_FRAMES: usize = 1 << 17;

/// How far above a function without tables its return address is looked for. OpenBLAS's
/// kernels keep 28 KiB on the stack.
const SEARCH_BYTES: u64 = 40 << 10;
/// How many possible return addresses are tried. Earlier, deeper calls leave many behind.
const SEARCH_TRIES: usize = 256;

const FRAME_POINTER: usize = if cfg!(target_arch = "x86_64") { 6 } else { 29 };
/// Leaves out the signature that aarch64 may put on a return address.
const ADDRESS_BITS: u64 = u64::MAX >> if cfg!(target_arch = "x86_64") { 0 } else { 16 };

/// What was copied of a thread.
pub struct Thread<'a> {
    pub pid: u32,
    pub instruction: u64,
    pub registers: Registers,
    pub stack: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub place: Place,
    /// Where its function starts in the process, or 0 if that is unknown.
    pub function: u64,
    origin: Origin,
}

#[derive(Clone, Copy)]
struct State {
    /// The running instruction, or an address inside the running call.
    address: u64,
    registers: Registers,
}

struct Walk<'a> {
    pid: u32,
    space: &'a mut Space,
    images: &'a mut Images,
    maps: &'a dyn Fn() -> Option<Vec<u8>>,
    memory: Memory<'a>,
    frames: Vec<Frame>,
    /// How many of them depend on nothing but the copy.
    certain: usize,
}

/// The frames, the innermost first. `maps` gives the text of the process's mappings.
pub fn unwind(
    thread: &Thread<'_>,
    space: &mut Space,
    images: &mut Images,
    maps: &dyn Fn() -> Option<Vec<u8>>,
) -> (Vec<Frame>, Reach) {
    space.prepare(thread.instruction, maps);
    let mut walk = Walk {
        pid: thread.pid,
        space,
        images,
        maps,
        memory: Memory::new(thread.pid, thread.registers[STACK_POINTER], thread.stack),
        frames: Vec::new(),
        certain: 0,
    };
    let start = State {
        address: thread.instruction,
        registers: thread.registers,
    };
    let reach = match walk.follow(start) {
        Some(()) => Reach::Entry,
        None => walk.search(start),
    };
    let mut frames = walk.frames;
    fold_own(&mut frames);
    if frames.len() > KEPT_FRAMES {
        let gap = Frame {
            place: Samples::LEFT_OUT,
            function: 0,
            origin: Origin::Program,
        };
        frames.splice(KEPT_FRAMES / 2..frames.len() - KEPT_FRAMES / 2, [gap]);
    }
    (frames, reach)
}

/// Makes one frame of those that work for ergscope, and leaves out those that only pass a call on.
fn fold_own(frames: &mut Vec<Frame>) {
    let in_libc = frames.iter().take_while(|it| it.origin == Origin::Libc);
    let in_libc = in_libc.count();
    if (frames.get(in_libc)).is_some_and(|caller| caller.origin == Origin::Own) {
        frames.drain(..in_libc);
    }
    let mut is_running = true;
    frames.retain_mut(|frame| {
        if matches!(frame.origin, Origin::Own | Origin::Relay) {
            frame.place = Samples::OWN;
        }
        std::mem::take(&mut is_running) || frame.origin != Origin::Relay
    });
    frames.dedup_by(|outer, inner| [outer.place, inner.place] == [Samples::OWN; 2]);
}

impl Walk<'_> {
    /// Adds frames up to the entry, or gives `None` after one whose caller it cannot find.
    fn follow(&mut self, mut state: State) -> Option<()> {
        while self.frames.len() < MAX_FRAMES {
            let (caller, is_interrupted) = self.visit(&state);
            let Caller::At(returns_to, registers) = caller? else {
                return Some(());
            };
            self.memory.anchor(returns_to);
            let address = (returns_to & ADDRESS_BITS).wrapping_sub(u64::from(!is_interrupted));
            let (inner, outer) = (state.registers[STACK_POINTER], registers[STACK_POINTER]);
            // A signal handler may run on another stack, and a leaf need not have a frame.
            let moves_out =
                outer > inner || is_interrupted || outer == inner && address != state.address;
            if !moves_out || !self.space.discover(address, self.maps) {
                break;
            }
            state = State { address, registers };
        }
        None
    }

    /// Adds one frame. Gives its caller, and whether a signal interrupted that.
    fn visit(&mut self, &State { address, registers }: &State) -> (Option<Caller>, bool) {
        let mapping = self.space.find(address);
        let located = mapping.and_then(|it| it.locate(address, self.pid, self.images));
        let (mut place, mut function, mut origin) = (Samples::NOWHERE, 0, Origin::Program);
        let was_read_late = self.memory.was_read_late();
        let caller = located.and_then(|(image, at)| {
            (place.module, place.address) = (image.module, at);
            origin = image.origin;
            let Some(rule) = image.tables.rule(at) else {
                return image
                    .is_outermost(at, self.frames.is_empty())
                    .then_some((Some(Caller::None), false));
            };
            function = address.wrapping_sub(at - rule.function);
            let caller = image
                .tables
                .step(&rule, address, &registers, &mut self.memory);
            Some((caller, rule.is_signal_frame))
        });
        self.frames.push(Frame {
            place,
            function,
            origin,
        });
        if !was_read_late {
            self.certain = self.frames.len();
        }
        caller.unwrap_or_else(|| (self.by_frame_pointer(registers), false))
    }

    /// For code without tables, such as Go's or a just-in-time compiler's.
    fn by_frame_pointer(&mut self, mut registers: Registers) -> Option<Caller> {
        const MAX_FRAME_BYTES: u64 = 1 << 20;
        let frame = registers[FRAME_POINTER];
        (frame.wrapping_sub(registers[STACK_POINTER]) < MAX_FRAME_BYTES).then_some(())?;
        registers[FRAME_POINTER] = self.memory.word(frame)?;
        registers[STACK_POINTER] = frame.checked_add(16)?;
        Some(Caller::At(self.memory.word(frame + 8)?, registers))
    }

    /// Assembly often has wrong tables or none. If the running function is such, looks on the
    /// stack for an address that follows a call to it, and from which the tables lead to the entry.
    fn search(&mut self, start: State) -> Reach {
        self.frames.truncate(self.certain);
        let (found, leaf) = (self.frames.clone(), self.frames[0]);
        // A wrong rule can yield one false caller before it fails.
        let candidates = match found.len() {
            ..=2 => self.candidates(start.registers[STACK_POINTER], leaf.function),
            _ => Vec::new(),
        };
        for (slot, word) in candidates {
            let mut registers = start.registers;
            registers[STACK_POINTER] = slot + 8;
            self.frames.truncate(1);
            self.memory.drop_anchors();
            let address = word.wrapping_sub(1);
            if self.follow(State { address, registers }).is_some() {
                return Reach::Searched;
            }
        }
        self.frames = found;
        Reach::Cut
    }

    /// Where a return address of `function` may lie, and that address; the likeliest first.
    fn candidates(&mut self, pointer: u64, function: u64) -> Vec<(u64, u64)> {
        let mut candidates = Vec::new();
        for slot in (pointer..pointer.saturating_add(SEARCH_BYTES)).step_by(8) {
            let Some(word) = self
                .memory
                .word(slot)
                .filter(|_| candidates.len() < SEARCH_TRIES)
            else {
                break;
            };
            match self
                .space
                .find(word)
                .and_then(|_| search::calls(self.pid, word, function))
            {
                // Those before it are left from earlier calls.
                Some(Calls::Surely) => return [vec![(slot, word)], candidates].concat(),
                Some(Calls::Perhaps) => candidates.push((slot, word)),
                None => {}
            }
        }
        candidates
    }
}
