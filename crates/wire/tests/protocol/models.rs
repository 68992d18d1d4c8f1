//! Small writers and collectors, which make the protocol's moves in the order of the real ones.

use std::array::from_fn;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use loom::thread;

use crate::atomic::{AtomicU32, AtomicU64};
use crate::block::{Block, BlockHeader, Phase, State, Turn, When, Writer, commit, commit_tallies};
use crate::names::{NameHeader, NameTable};
use crate::record::{Op, Word};

/// The quick ones come first, since a weakened ordering needs only one to fail.
pub const ALL: [fn(); 5] = [
    a_loss_is_seen_after_all_that_came_before_it,
    an_open_record_shows_only_its_own_tallies,
    a_free_block_goes_to_one_writer,
    a_name_is_whole_and_known_before_its_record,
    every_word_is_read_once_and_in_order,
];

// The rare turns, without which a model would pass for want of trying.
thread_local! {
    pub static HAS_MISSED_A_BLOCK: Cell<bool> = const { Cell::new(false) };
    pub static HAS_REUSED_A_BLOCK: Cell<bool> = const { Cell::new(false) };
}

const WRITER: Writer = Writer {
    lane: 0,
    tid: 7,
    nested: false,
};

const END_TICKS: u64 = 99;

struct Memory {
    state: State,
    header: BlockHeader,
    words: [AtomicU64; 4],
}

impl Memory {
    fn new(word: fn() -> AtomicU64) -> Self {
        let header = BlockHeader {
            lane: AtomicU32::handed(),
            sequence: AtomicU32::handed(),
            tid: AtomicU32::handed(),
            nested: AtomicU32::handed(),
            start_ticks: AtomicU64::handed(),
            end_ticks: AtomicU64::handed(),
            ..BlockHeader::default()
        };
        Self {
            state: State::default(),
            header,
            words: from_fn(|_| word()),
        }
    }

    fn opened(word: fn() -> AtomicU64) -> Rc<Self> {
        let memory = Self::new(word);
        memory.block().open(WRITER, 0, 0);
        Rc::new(memory)
    }

    fn block(&self) -> Block<'_> {
        Block {
            state: &self.state,
            header: &self.header,
            words: &self.words,
        }
    }

    fn append(&self, index: u32, word: u64) {
        self.words[index as usize].store(word, Relaxed);
        commit(&self.header.committed, index + 1);
    }
}

fn beside<S: 'static, T: 'static>(shared: &Rc<S>, work: fn(&S) -> T) -> thread::JoinHandle<T> {
    let shared = Rc::clone(shared);
    thread::spawn(move || work(&shared))
}

/// One lane, as the collector reads it.
#[derive(Default)]
struct Reading {
    turn: Turn,
    read: usize,
    words: Vec<u64>,
    end_ticks: Option<u64>,
}

impl Reading {
    fn round(&mut self, pool: &[Memory]) {
        let found = pool.iter().map(Memory::block).filter_map(|block| {
            let sealed = match block.state.phase() {
                Phase::Idle => return None,
                Phase::Overwritten => panic!("a sound state was taken for damage"),
                phase => phase == Phase::Sealed,
            };
            assert_eq!(block.writer(), WRITER);
            Some((block, block.snapshot(sealed)))
        });
        let mut found: Vec<_> = found.collect();
        found.sort_by_key(|(_, snapshot)| self.turn.distance(snapshot));
        for (block, snapshot) in found {
            match self.turn.when(&snapshot) {
                When::Now => {}
                When::Later => return HAS_MISSED_A_BLOCK.set(true),
                When::Never => panic!("a sound lane was taken for damage"),
            }
            let new = &block.words[self.read..snapshot.committed];
            self.words.extend(new.iter().map(|word| word.load(Relaxed)));
            (self.read, self.end_ticks) = (snapshot.committed, snapshot.end_ticks);
            if snapshot.sealed {
                self.turn.advance();
                self.read = 0;
                block.free();
            }
        }
    }
}

/// The writer fills both blocks, and then the first again if it has come back.
fn every_word_is_read_once_and_in_order() {
    let pool = Rc::new([(); 2].map(|()| Memory::new(AtomicU64::handed)));
    let writer = beside(&pool, |[first, second]| {
        first.block().open(WRITER, 0, 0);
        first.append(0, 1);
        first.block().seal();
        second.block().open(WRITER, 1, 0);
        second.append(0, 2);
        if !first.state.claim() {
            second.block().seal_as_last(END_TICKS);
            return vec![1, 2];
        }
        HAS_REUSED_A_BLOCK.set(true);
        second.block().seal();
        first.block().open(WRITER, 2, 0);
        first.append(0, 3);
        first.block().seal_as_last(END_TICKS);
        vec![1, 2, 3]
    });
    let mut reading = Reading::default();
    reading.round(&*pool);
    reading.round(&*pool);
    let written = writer.join().unwrap();
    reading.round(&*pool);
    assert_eq!(
        (reading.words, reading.end_ticks),
        (written, Some(END_TICKS))
    );
}

fn a_free_block_goes_to_one_writer() {
    let memory = Memory::opened(AtomicU64::handed);
    memory.append(0, 1);
    memory.block().seal();
    let writers = [(); 2].map(|()| {
        beside(&memory, |memory| {
            let is_claimed = memory.state.claim();
            if is_claimed {
                memory.block().open(WRITER, 0, 0);
                memory.append(0, 2);
            }
            is_claimed
        })
    });
    let mut reading = Reading::default();
    reading.round(std::slice::from_ref(&memory));
    assert_eq!(reading.words, [1]);
    assert_ne!(writers.map(|it| it.join().unwrap()), [true, true]);
}

fn a_loss_is_seen_after_all_that_came_before_it() {
    let memory = Memory::opened(AtomicU64::handed);
    let collector = beside(&memory, |memory| {
        let snapshot = memory.block().snapshot(false);
        for word in &memory.words[..snapshot.committed] {
            assert_eq!(word.load(Relaxed), 1);
        }
        if snapshot.dropped > 0 {
            assert_eq!((snapshot.committed, snapshot.kept_depth), (1, 1));
        }
    });
    memory.append(0, 1);
    memory.header.kept_depth.store(1, Relaxed);
    memory.block().count_lost();
    collector.join().unwrap();
}

fn an_open_record_shows_only_its_own_tallies() {
    const TALLY: u64 = 5;
    let memory = Memory::opened(AtomicU64::default);
    memory.append(0, 1);
    // What the block's last writer left there.
    memory.words[1].store(Word::new(Op::Untimed, 2, 0).0, Relaxed);
    let writer = beside(&memory, |memory| {
        memory.block().open_record(1).unwrap();
        memory.words[3].store(TALLY, Relaxed);
        commit_tallies(&memory.words[1], 1);
    });
    let tallies = memory.block().snapshot(false).open_tallies;
    assert!(tallies == 0 || (tallies, memory.words[3].load(Relaxed)) == (1, TALLY));
    writer.join().unwrap();
}

struct Named {
    memory: Rc<Memory>,
    count: AtomicU32,
    offsets: [AtomicU32; 2],
    text: [AtomicU64; 5],
}

impl Named {
    const TEXTS: [[u8; 8]; 2] = [*b"assemble", *b"converge"];

    fn table(&self) -> NameTable<'_> {
        NameTable {
            count: &self.count,
            offsets: &self.offsets,
            text: &self.text,
        }
    }

    fn publish(&self, id: u32) {
        let text = u64::from_le_bytes(Self::TEXTS[id as usize]);
        let entry = [NameHeader::new(id, 0, 8).0, text].into_iter();
        self.table().publish(id, 1 + 2 * id, entry).unwrap();
    }
}

/// Another thread's later name can be counted while the first is still copied in.
fn a_name_is_whole_and_known_before_its_record() {
    let named = Rc::new(Named {
        memory: Memory::opened(AtomicU64::handed),
        count: AtomicU32::default(),
        offsets: Default::default(),
        text: from_fn(|_| AtomicU64::handed()),
    });
    let user = beside(&named, |named| {
        named.publish(0);
        named.memory.append(0, 0);
    });
    let other = beside(&named, |named| named.publish(1));
    let is_used = named.memory.block().snapshot(false).committed > 0;
    let published = named.table().published().unwrap();
    let known = (0..published).filter_map(|id| named.table().name(id).unwrap());
    let known: Vec<_> = known.collect();
    for name in &known {
        assert!(name.bytes().eq(Named::TEXTS[name.header.id() as usize]));
    }
    assert!(!is_used || known.iter().any(|name| name.header.id() == 0));
    user.join().unwrap();
    other.join().unwrap();
}
