//! Slots in the order of their keys, such that any two compare without reading a key.

use crate::store::Slot;

const RUN_LIMIT: usize = u128::BITS as usize;

/// A sorted sequence cut into short runs. An insertion renumbers one run.
#[derive(Default)]
pub(crate) struct Order {
    /// By run id; a free id has an empty run.
    runs: Vec<Vec<Slot>>,
    free_runs: Vec<u32>,
    /// The ids of the runs in use, in order.
    sequence: Vec<u32>,
    /// By run id, its position in `sequence`.
    positions: Vec<u32>,
    /// By slot, its run id and its offset there.
    places: Vec<(u32, u32)>,
}

impl Order {
    /// `precedes` tells whether a slot's key is before the new one's.
    pub(crate) fn insert(&mut self, slot: Slot, precedes: impl Fn(Slot) -> bool) {
        if self.places.len() <= slot as usize {
            self.places.resize(slot as usize + 1, (0, 0));
        }
        let (position, offset) = self.seek(precedes).unwrap_or_else(|| {
            self.add_run(0, Vec::new());
            (0, 0)
        });
        let id = self.sequence[position];
        self.runs[id as usize].insert(offset, slot);
        self.place(id, offset);
        if self.runs[id as usize].len() == RUN_LIMIT {
            let tail = self.runs[id as usize].split_off(RUN_LIMIT / 2);
            self.add_run(position + 1, tail);
        }
    }

    pub(crate) fn remove(&mut self, slot: Slot) {
        let (id, offset) = self.places[slot as usize];
        self.runs[id as usize].remove(offset as usize);
        self.place(id, offset as usize);
        if self.runs[id as usize].is_empty() {
            self.runs[id as usize] = Vec::new();
            self.free_runs.push(id);
            let position = self.positions[id as usize] as usize;
            self.sequence.remove(position);
            self.number_runs(position);
        }
    }

    /// Puts slots in order, each once.
    pub(crate) fn sort(&self, slots: &mut Vec<Slot>) {
        let mut ranks = std::mem::take(slots);
        ranks.iter_mut().for_each(|it| *it = self.rank(*it));
        let runs = self.sequence.len();
        if ranks.len() < runs / 2 {
            ranks.sort_unstable();
            ranks.dedup();
            ranks.iter_mut().for_each(|it| *it = self.at(*it));
            *slots = ranks;
            return;
        }
        // With this many, marking each and reading the marks back is quicker than comparing.
        let mut marks = vec![0_u128; runs];
        for rank in ranks.drain(..) {
            marks[rank as usize / RUN_LIMIT] |= 1 << (rank as usize % RUN_LIMIT);
        }
        *slots = ranks;
        for (run, mut marked) in self.runs().zip(marks) {
            while marked != 0 {
                slots.push(run[marked.trailing_zeros() as usize]);
                marked &= marked - 1;
            }
        }
    }

    /// A number that orders slots as their keys do, until the next change.
    fn rank(&self, slot: Slot) -> u32 {
        let (id, offset) = self.places[slot as usize];
        self.positions[id as usize] * RUN_LIMIT as u32 + offset
    }

    /// The slot that has `rank`.
    fn at(&self, rank: u32) -> Slot {
        let id = self.sequence[rank as usize / RUN_LIMIT];
        self.runs[id as usize][rank as usize % RUN_LIMIT]
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = &[Slot]> {
        self.sequence
            .iter()
            .map(|&id| self.runs[id as usize].as_slice())
    }

    /// The slots from the first for which `precedes` fails.
    pub(crate) fn tail(&self, precedes: impl Fn(Slot) -> bool) -> impl Iterator<Item = Slot> {
        let (position, offset) = self.seek(precedes).unwrap_or_default();
        self.runs().skip(position).flatten().skip(offset).copied()
    }

    /// The position of a run and the offset in it at which `precedes` starts to fail.
    fn seek(&self, precedes: impl Fn(Slot) -> bool) -> Option<(usize, usize)> {
        let run_precedes = |&id: &u32| self.runs[id as usize].last().is_some_and(|&s| precedes(s));
        // Lists arrive in order, so look at the end first.
        let last = self.sequence.last()?;
        if run_precedes(last) {
            return Some((self.sequence.len() - 1, self.runs[*last as usize].len()));
        }
        let position = self.sequence.partition_point(run_precedes);
        let run = &self.runs[self.sequence[position] as usize];
        Some((position, run.partition_point(|&slot| precedes(slot))))
    }

    fn add_run(&mut self, position: usize, run: Vec<Slot>) {
        let id = self.free_runs.pop().unwrap_or_else(|| {
            self.runs.push(Vec::new());
            self.positions.push(0);
            self.runs.len() as u32 - 1
        });
        self.runs[id as usize] = run;
        self.place(id, 0);
        self.sequence.insert(position, id);
        self.number_runs(position);
    }

    fn place(&mut self, id: u32, from: usize) {
        for (offset, &slot) in self.runs[id as usize].iter().enumerate().skip(from) {
            self.places[slot as usize] = (id, offset as u32);
        }
    }

    fn number_runs(&mut self, from: usize) {
        for (position, &id) in self.sequence.iter().enumerate().skip(from) {
            self.positions[id as usize] = position as u32;
        }
    }
}
