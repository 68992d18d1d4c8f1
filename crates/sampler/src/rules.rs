//! A file's unwind tables: for each instruction, how to get the caller's registers back.

use std::cell::RefCell;
use std::rc::Rc;

use ergscope_wire::stacks::{REGISTERS, STACK_POINTER};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameHdr, EhFrameOffset, Encoding, EndianSlice,
    EvaluationResult, FrameDescriptionEntry, LittleEndian, Register, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection, Value,
};
use rustc_hash::FxHashMap;

use crate::memory::Memory;

/// Past this many in one file, the rules that were looked up are forgotten.
const MAX_REMEMBERED: usize = 1 << 15;
const RULE_BYTES: usize = 300;

/// A faulty expression may loop.
const MAX_STEPS: u32 = 256;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub type Registers = [u64; REGISTERS];

#[derive(Default)]
pub struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Tables {
    frames: Section,
    index: Index,
    bases: BaseAddresses,
    rules: RefCell<FxHashMap<u64, Option<Rc<Rule>>>>,
}

enum Index {
    /// The linker's `.eh_frame_hdr`.
    Linked(Vec<u8>),
    /// Each function's start and entry, for a static program that lacks one.
    Built(Vec<(u64, EhFrameOffset)>),
}

impl Default for Index {
    fn default() -> Self {
        Self::Built(Vec::new())
    }
}

/// What holds at one instruction.
pub struct Rule {
    /// Where its function starts.
    pub function: u64,
    /// Whether its "caller" was interrupted by a signal, and so made no call.
    pub is_signal_frame: bool,
    frame: CfaRule<usize>,
    saved: Vec<(Register, RegisterRule<usize>)>,
    return_register: Register,
    encoding: Encoding,
}

/// Where a step outward leads.
pub enum Caller {
    /// The tables say that there is none.
    None,
    At(u64, Registers),
}

impl Tables {
    pub fn new(frames: Option<Section>, index: Option<Section>) -> Self {
        let (frames, index) = (frames.unwrap_or_default(), index.unwrap_or_default());
        let bases = BaseAddresses::default().set_eh_frame(frames.address);
        let mut tables = Self {
            bases: bases.set_eh_frame_hdr(index.address),
            frames,
            ..Self::default()
        };
        let header = EhFrameHdr::new(&index.bytes, LittleEndian).parse(&tables.bases, 8);
        tables.index = match header.is_ok_and(|header| header.table().is_some()) {
            true => Index::Linked(index.bytes),
            false => Index::Built(tables.build_index()),
        };
        tables
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.frames.bytes.len() + RULE_BYTES * (1 + self.rules.borrow().len())
    }

    fn section(&self) -> EhFrame<Bytes<'_>> {
        let mut section = EhFrame::new(&self.frames.bytes, LittleEndian);
        if cfg!(target_arch = "aarch64") {
            section.set_vendor(gimli::Vendor::AArch64);
        }
        section
    }

    fn build_index(&self) -> Vec<(u64, EhFrameOffset)> {
        let (section, mut index) = (self.section(), Vec::new());
        let mut entries = section.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
            {
                index.push((entry.initial_address(), entry.offset().into()));
            }
        }
        index.sort_unstable_by_key(|&(start, _)| start);
        index
    }

    fn entry(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let (section, bases, cie) = (self.section(), &self.bases, EhFrame::cie_from_offset);
        match &self.index {
            Index::Linked(bytes) => {
                let header = EhFrameHdr::new(bytes, LittleEndian).parse(bases, 8).ok()?;
                header
                    .table()?
                    .fde_for_address(&section, bases, address, cie)
                    .ok()
            }
            Index::Built(index) => {
                let after = index.partition_point(|&(start, _)| start <= address);
                let entry = section.fde_from_offset(bases, index[after.checked_sub(1)?].1, cie);
                entry.ok().filter(|entry| entry.contains(address))
            }
        }
    }

    pub fn rule(&self, address: u64) -> Option<Rc<Rule>> {
        let mut rules = self.rules.borrow_mut();
        if rules.len() > MAX_REMEMBERED {
            rules.clear();
        }
        let rule = rules
            .entry(address)
            .or_insert_with(|| self.read_rule(address).map(Rc::new));
        rule.clone()
    }

    fn read_rule(&self, address: u64) -> Option<Rule> {
        let (entry, mut context) = (self.entry(address)?, UnwindContext::new());
        let row =
            entry.unwind_info_for_address(&self.section(), &self.bases, &mut context, address);
        let row = row.ok()?;
        Some(Rule {
            function: entry.initial_address(),
            is_signal_frame: entry.is_signal_trampoline(),
            frame: row.cfa().clone(),
            saved: row.registers().cloned().collect(),
            return_register: entry.cie().return_address_register(),
            encoding: entry.cie().encoding(),
        })
    }

    /// Applies one of these tables' rules. `None` if what it needs cannot be read.
    pub fn step(
        &self,
        rule: &Rule,
        instruction: u64,
        registers: &Registers,
        memory: &mut Memory<'_>,
    ) -> Option<Caller> {
        let register = |it: Register| {
            registers
                .get(usize::from(it.0))
                .copied()
                .unwrap_or(instruction)
        };
        let evaluate = |expression, initial, memory: &mut Memory<'_>| {
            self.evaluate(expression, rule.encoding, initial, &register, memory)
        };
        let frame = match rule.frame {
            CfaRule::RegisterAndOffset {
                register: base,
                offset,
            } => register(base).wrapping_add_signed(offset),
            CfaRule::Expression(expression) => evaluate(expression, None, memory)?,
        };
        let mut outer = *registers;
        outer[STACK_POINTER] = frame;
        let mut returns_to = registers.get(usize::from(rule.return_register.0)).copied();
        for (number, saved) in &rule.saved {
            let is_return = *number == rule.return_register;
            let value = match *saved {
                RegisterRule::Undefined if is_return => return Some(Caller::None),
                RegisterRule::Offset(offset) => memory.word(frame.wrapping_add_signed(offset)),
                RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(offset)),
                RegisterRule::Register(other) => Some(register(other)),
                RegisterRule::Expression(it) => {
                    evaluate(it, Some(frame), memory).and_then(|at| memory.word(at))
                }
                RegisterRule::ValExpression(it) => evaluate(it, Some(frame), memory),
                _ => continue,
            };
            if is_return {
                returns_to = value;
            }
            // An epilogue has restored the registers that it popped, and the tables do not say so.
            if let Some((slot, value)) = outer.get_mut(usize::from(number.0)).zip(value) {
                *slot = value;
            }
        }
        Some(Caller::At(returns_to?, outer))
    }

    fn evaluate(
        &self,
        expression: UnwindExpression<usize>,
        encoding: Encoding,
        initial: Option<u64>,
        register: &dyn Fn(Register) -> u64,
        memory: &mut Memory<'_>,
    ) -> Option<u64> {
        let mut machine = expression.get(&self.section()).ok()?.evaluation(encoding);
        machine.set_max_iterations(MAX_STEPS);
        if let Some(initial) = initial {
            machine.set_initial_value(initial);
        }
        let mut state = machine.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return machine.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register: it, .. } => {
                    machine.resume_with_register(Value::Generic(register(it)))
                }
                EvaluationResult::RequiresMemory { address, .. } => {
                    machine.resume_with_memory(Value::Generic(memory.word(address)?))
                }
                _ => return None,
            };
        }
    }
}
