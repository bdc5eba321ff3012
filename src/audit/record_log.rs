//! Values that a sweep has one of for every page, and needs only later. Past a few megabytes they go to a file without
//! a name.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;

use serde::Serialize;
use serde::de::DeserializeOwned;

const BYTES_HELD: usize = 4 << 20;
/// Each record comes after its length, in so many bytes.
const LENGTH_BYTES: usize = size_of::<usize>();

pub struct RecordLog<T> {
    file: Option<File>,
    /// How many bytes are in the file. Those of `held` follow them.
    spilled: u64,
    held: Vec<u8>,
    /// Without room on the disk, memory has to do.
    is_disk_full: bool,
    records: usize,
    kind: PhantomData<fn() -> T>,
}

/// Where a record's own bytes start in its log, which is after its length.
#[derive(Clone, Copy)]
pub struct RecordOffset(NonZeroU64);

impl<T> Default for RecordLog<T> {
    fn default() -> Self {
        Self { file: None, spilled: 0, held: Vec::new(), is_disk_full: false, records: 0, kind: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> RecordLog<T> {
    pub fn push(&mut self, record: &T) -> RecordOffset {
        self.held.extend([0; LENGTH_BYTES]);
        let at = self.held.len();
        postcard::to_io(record, &mut self.held).expect("memory takes any write");
        let (length, start) = (self.held.len() - at, self.spilled + at as u64);
        self.held[at - LENGTH_BYTES..at].copy_from_slice(&length.to_le_bytes());
        self.records += 1;
        if self.held.len() >= BYTES_HELD && !self.is_disk_full {
            self.is_disk_full = self.spill().is_err();
        }
        RecordOffset(NonZeroU64::new(start).expect("the length comes first"))
    }

    pub fn get(&self, RecordOffset(start): RecordOffset) -> io::Result<T> {
        let mut length = [0; LENGTH_BYTES];
        self.read_at(&mut length, start.get() - LENGTH_BYTES as u64)?;
        let mut bytes = vec![0; usize::from_le_bytes(length)];
        self.read_at(&mut bytes, start.get())?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }

    /// Reads the records in the order in which they were added.
    pub fn into_records(self) -> io::Result<impl Iterator<Item = io::Result<T>>> {
        let spilled: Box<dyn Read> = match self.file {
            Some(mut file) => file.rewind().map(|()| Box::new(BufReader::new(file.take(self.spilled))))?,
            None => Box::new(io::empty()),
        };
        let (mut all, mut bytes) = (spilled.chain(io::Cursor::new(self.held)), Vec::new());
        Ok((0..self.records).map(move |_| {
            let mut length = [0; LENGTH_BYTES];
            all.read_exact(&mut length)?;
            bytes.resize(usize::from_le_bytes(length), 0);
            all.read_exact(&mut bytes)?;
            postcard::from_bytes(&bytes).map_err(io::Error::other)
        }))
    }

    fn read_at(&self, bytes: &mut [u8], start: u64) -> io::Result<()> {
        match self.file.as_ref().filter(|_| start < self.spilled) {
            Some(file) => file.read_exact_at(bytes, start),
            None => (&self.held[(start - self.spilled) as usize..]).read_exact(bytes),
        }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(&self.held, self.spilled)?;
        self.spilled += self.held.len() as u64;
        self.held.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_outgrows_memory_comes_back_from_the_file() {
        let (mut log, record) = (RecordLog::default(), |number: usize| "café".repeat(number));
        let offsets: Vec<_> = (0..2_000).map(|number| log.push(&record(number))).collect();
        assert!(log.spilled > 0 && (1..BYTES_HELD).contains(&log.held.len()));
        assert!(
            offsets.into_iter().enumerate().rev().all(|(number, offset)| log.get(offset).unwrap() == record(number))
        );
        assert!(log.into_records().unwrap().map(Result::unwrap).eq((0..2_000).map(record)));
    }
}
