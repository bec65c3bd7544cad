//! The stored form of a profile, which is also the memory of a counting module.
//!
//! A header, then the counters, then a table that says what each counts. So a file does not depend
//! on how any release turns a program into blocks. `docs/profiles.md` has the details.

use xxhash_rust::xxh3::Xxh3;

use super::{Callee, Fingerprint, Profile, ProfileError, add_to};
use crate::diagnostic::Pos;

const MAGIC: &[u8; 8] = b"eggprof\0";
const VERSION: u32 = 1;
const HEADER: usize = 48;
/// The checksum ends the header, and covers the rest of that and the table.
const CHECKSUM: usize = 40;
const CELL: usize = 8;
const ROW: usize = 16;

/// What the cells of one row count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Entry = 1,
    Edges = 2,
    Allocation = 3,
    Call = 4,
    /// Pairs of a function's index and a count.
    Functions = 5,
    /// Pairs of a table index and a count.
    TableEntries = 6,
}

const KINDS: [Kind; 6] =
    [Kind::Entry, Kind::Edges, Kind::Allocation, Kind::Call, Kind::Functions, Kind::TableEntries];

/// Hands out the places of counters, and describes them.
#[derive(Default)]
pub(crate) struct Layout {
    cells: usize,
    table: Vec<u8>,
}

impl Layout {
    /// Adds so many `cells` for the operation at `pos`, and gives the offset of the first.
    pub fn add(&mut self, kind: Kind, pos: Pos, cells: usize) -> usize {
        let offset = self.table_offset();
        self.cells += cells;
        let row = [kind as u32, pos.line, pos.column, cells as u32];
        self.table.extend(row.into_iter().flat_map(u32::to_le_bytes));
        offset
    }

    pub fn table_offset(&self) -> usize {
        HEADER + self.cells * CELL
    }

    pub fn table(&self) -> &[u8] {
        &self.table
    }

    /// The header of a file of `length` bytes. Any beyond the table are zero.
    pub fn header(&self, program: Fingerprint, length: usize) -> Vec<u8> {
        let mut header = MAGIC.to_vec();
        header.extend(VERSION.to_le_bytes());
        header.extend(((self.table.len() / ROW) as u32).to_le_bytes());
        let words = [self.cells as u64, length as u64, program.0];
        header.extend(words.into_iter().flat_map(u64::to_le_bytes));
        header.extend(checksum(&header, &self.table).to_le_bytes());
        header
    }
}

fn checksum(header: &[u8], table: &[u8]) -> u64 {
    let mut hash = Xxh3::new();
    hash.update(&header[..CHECKSUM]);
    hash.update(table);
    hash.digest()
}

fn halves(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&half| u32::from_le_bytes(half)).collect()
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}

impl Profile {
    /// Reads a profile file, or the memory `eggress.profile` of a counting module.
    pub fn read(bytes: &[u8]) -> Result<Self, ProfileError> {
        if !bytes.starts_with(MAGIC) {
            return Err(ProfileError::NotAProfile);
        }
        let Some((header, rest)) = bytes.split_at_checked(HEADER) else {
            return Err(ProfileError::Damaged("it ends inside its header"));
        };
        let (halves, words) = (halves(header), words(header));
        let (version, rows) = (halves[2], halves[3] as usize);
        let (cells, length, program) = (words[2], words[3], Fingerprint(words[4]));
        if version != VERSION {
            return Err(ProfileError::Version(version));
        }
        if length != bytes.len() as u64 {
            return Err(ProfileError::Length { expected: length, found: bytes.len() as u64 });
        }
        let parts = || {
            let (cells, rest) =
                rest.split_at_checked(usize::try_from(cells).ok()?.checked_mul(CELL)?)?;
            Some((cells, rest.split_at_checked(rows.checked_mul(ROW)?)?))
        };
        let Some((cells, (table, padding))) = parts() else {
            return Err(ProfileError::Damaged("its header promises more than it holds"));
        };
        if checksum(header, table) != words[5] {
            return Err(ProfileError::Damaged("its checksum is wrong"));
        }
        if padding.iter().any(|&byte| byte != 0) {
            return Err(ProfileError::Damaged("there is data after its end"));
        }
        Self::from_rows(program, table, &self::words(cells))
            .ok_or(ProfileError::Damaged("its table does not describe its counters"))
    }

    fn from_rows(program: Fingerprint, table: &[u8], mut cells: &[u64]) -> Option<Self> {
        let mut profile = Self::new(program);
        for &[kind, line, column, size] in halves(table).as_chunks().0 {
            let kind = KINDS.into_iter().find(|&it| it as u32 == kind)?;
            let (pos, counts) = (Pos::new(line, column), cells.split_off(..size as usize)?);
            match (kind, counts) {
                _ if counts.iter().all(|&count| count == 0) => {}
                (Kind::Entry, &[count]) => add_to(&mut profile.entries, pos, count),
                (Kind::Allocation, &[count]) => add_to(&mut profile.allocations, pos, count),
                (Kind::Call, &[count]) => add_to(&mut profile.calls, pos, count),
                (Kind::Edges, _) => profile.add_edges(pos, counts),
                (Kind::Functions | Kind::TableEntries, _) if size % 2 == 0 => {
                    for &[key, count] in counts.as_chunks().0.iter().filter(|pair| pair[1] > 0) {
                        let callee = match kind {
                            Kind::Functions => Callee::Function(key as u32),
                            _ => Callee::TableEntry(key),
                        };
                        add_to(profile.targets.entry(pos).or_default(), callee, count);
                    }
                }
                _ => return None,
            }
        }
        if cells.is_empty() { Some(profile) } else { None }
    }

    /// The bytes of a profile file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut layout, mut cells) = (Layout::default(), Vec::new());
        let mut add = |kind: Kind, pos: Pos, counts: &[u64]| {
            layout.add(kind, pos, counts.len());
            cells.extend(counts.iter().flat_map(|count| count.to_le_bytes()));
        };
        for (kind, counts) in [
            (Kind::Entry, &self.entries),
            (Kind::Allocation, &self.allocations),
            (Kind::Call, &self.calls),
        ] {
            counts.iter().for_each(|(&pos, &count)| add(kind, pos, &[count]));
        }
        self.edges.iter().for_each(|(&pos, counts)| add(Kind::Edges, pos, counts));
        for (&pos, targets) in &self.targets {
            for (&callee, &count) in targets {
                match callee {
                    Callee::Function(index) => add(Kind::Functions, pos, &[index.into(), count]),
                    Callee::TableEntry(index) => add(Kind::TableEntries, pos, &[index, count]),
                }
            }
        }
        let length = layout.table_offset() + layout.table().len();
        [&layout.header(self.program, length), &cells, layout.table()].concat()
    }
}
