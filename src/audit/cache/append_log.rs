//! A file of keyed entries that only grows. Whatever a kill or a bad disk has done to it costs only those entries.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use rustc_hash::FxBuildHasher;
use sitemend_base::locked;

/// The number in it is the format. A file that begins otherwise is started anew.
const MAGIC: &[u8] = b"sitemend cache 2\n";
/// The size of an entry's key, length and checksum.
const HEAD_BYTES: usize = 24;
const MAX_ENTRY_BYTES: u64 = 256 << 20;

pub(super) struct AppendLog {
    file: File,
    /// The key and offset of each entry that the file had when it was opened, sorted.
    index: Vec<(u64, u64)>,
    end: Mutex<u64>,
}

impl AppendLog {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let (size, mut reader) = (file.metadata()?.len(), BufReader::new(&file));
        let (mut index, mut end) = (Vec::new(), MAGIC.len() as u64);
        let (mut magic, mut head) = ([0; MAGIC.len()], [0; HEAD_BYTES]);
        let is_known = reader.read_exact(&mut magic).is_ok() && magic == MAGIC;
        while is_known && reader.read_exact(&mut head).is_ok() {
            let [key, length, _] = numbers(&head);
            if length > MAX_ENTRY_BYTES || end + HEAD_BYTES as u64 + length > size {
                break;
            }
            index.push((key, end));
            end += HEAD_BYTES as u64 + length;
            reader.seek_relative(length as i64)?;
        }
        file.set_len(end)?;
        file.write_all_at(MAGIC, 0)?;
        index.sort_unstable();
        index.shrink_to_fit();
        Ok(Self { file, index, end: Mutex::new(end) })
    }

    /// Returns the last entry under this key when the file was opened.
    pub(super) fn get(&self, key: u64) -> Option<Vec<u8>> {
        let last = self.index.partition_point(|entry| entry.0 <= key).checked_sub(1)?;
        let (_, offset) = Some(self.index[last]).filter(|entry| entry.0 == key)?;
        let mut head = [0; HEAD_BYTES];
        self.file.read_exact_at(&mut head, offset).ok()?;
        let [_, length, checksum] = numbers(&head);
        let mut entry = vec![0; length.min(MAX_ENTRY_BYTES) as usize];
        self.file.read_exact_at(&mut entry, offset + HEAD_BYTES as u64).ok()?;
        (FxBuildHasher.hash_one(&entry[..]) == checksum).then_some(entry)
    }

    pub(super) fn append(&self, key: u64, entry: &[u8]) -> io::Result<()> {
        if entry.len() as u64 > MAX_ENTRY_BYTES {
            return Ok(());
        }
        let head = [key, entry.len() as u64, FxBuildHasher.hash_one(entry)].map(u64::to_le_bytes);
        let bytes = [head.as_flattened(), entry].concat();
        let mut end = locked(&self.end);
        self.file.write_all_at(&bytes, *end)?;
        *end += bytes.len() as u64;
        Ok(())
    }

    /// Whether most of its entries have been overtaken by later ones.
    pub(crate) fn is_bloated(&self) -> bool {
        self.index.chunk_by(|one, other| one.0 == other.0).count() * 2 < self.index.len()
    }
}

fn numbers(head: &[u8; HEAD_BYTES]) -> [u64; 3] {
    let (words, _) = head.as_chunks::<8>();
    [0, 1, 2].map(|at| u64::from_le_bytes(words[at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cut_or_changed_at_any_byte_gives_right_entries_or_none() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let entries: [(u64, &[u8]); 3] = [(7, b"first"), (2, b"second entry"), (9, b"third")];
        let log = AppendLog::open(&path).unwrap();
        entries.iter().for_each(|(key, entry)| log.append(*key, entry).unwrap());
        let whole = std::fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 0x40;
            for damaged in [&whole[..at], &changed[..]] {
                std::fs::write(&path, damaged).unwrap();
                AppendLog::open(&path).unwrap().append(1, b"later").unwrap();
                let log = AppendLog::open(&path).unwrap();
                assert_eq!(log.get(1).as_deref(), Some(&b"later"[..]), "at {at}");
                assert!(entries.iter().all(|(key, entry)| log.get(*key).is_none_or(|read| read == *entry)), "at {at}");
                assert!(at < MAGIC.len() + HEAD_BYTES + 5 || log.get(7).is_some(), "at {at}");
            }
        }
    }
}
