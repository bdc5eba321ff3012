//! The links that were not known to work when their page was read, in a log that is read back at the end.
//!
//! On a large site that is half of all links, so past a few megabytes the log goes to a file without a name.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use sitemend_crawl::link_graph::UrlId;
use sitemend_page::LinkKind;

use crate::page_result::links::LinkPosition;

const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_HELD: usize = 12;

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct PendingLink<'a> {
    pub page: UrlId,
    pub target: UrlId,
    pub position: LinkPosition,
    pub kind: LinkKind,
    pub needs_anchor: bool,
    /// The address as the page has it, absolute and with its fragment.
    pub address: &'a str,
    pub excerpt: &'a str,
}

impl<'a> PendingLink<'a> {
    /// Returns the fragment, if the target must have an anchor of that name.
    pub(crate) fn fragment(&self) -> Option<&'a str> {
        self.address.split_once('#').filter(|_| self.needs_anchor).map(|(_, fragment)| fragment)
    }
}

/// Encoded links: those of one page, or a whole chunk of the log.
#[derive(Default)]
pub(crate) struct PendingLinkBatch {
    bytes: Vec<u8>,
    is_compressed: bool,
}

impl PendingLinkBatch {
    pub(crate) fn push(&mut self, link: &PendingLink) {
        postcard::to_io(link, &mut self.bytes).expect("memory takes any write");
    }

    pub(crate) fn compress(self) -> Self {
        Self { bytes: zstd::bulk::compress(&self.bytes, 1).expect("any bytes can be compressed"), is_compressed: true }
    }

    fn for_each(&self, each: &mut impl FnMut(PendingLink)) -> io::Result<()> {
        let mut bytes = if self.is_compressed { &zstd::decode_all(&self.bytes[..])?[..] } else { &self.bytes[..] };
        while !bytes.is_empty() {
            let (link, rest) = postcard::take_from_bytes(bytes).map_err(io::Error::other)?;
            each(link);
            bytes = rest;
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct PendingLinks {
    filling: PendingLinkBatch,
    held: Vec<PendingLinkBatch>,
    file: Option<File>,
    /// Where each compressed chunk lies in the file.
    spilled: Vec<Range<u64>>,
}

impl PendingLinks {
    /// Adds a batch. If that fills a chunk which memory has no room for, it returns the chunk: the caller must
    /// compress it, which takes too long for the crawl loop itself, and add it again.
    #[must_use]
    pub(crate) fn add(&mut self, batch: PendingLinkBatch) -> Option<PendingLinkBatch> {
        if batch.is_compressed {
            // Without room on the disk, memory has to do.
            if self.spill(&batch.bytes).is_err() {
                self.hold(batch);
            }
            return None;
        }
        self.filling.bytes.extend_from_slice(&batch.bytes);
        if self.filling.bytes.len() >= CHUNK_BYTES {
            let chunk = std::mem::take(&mut self.filling);
            if self.held.len() >= CHUNKS_HELD {
                return Some(chunk);
            }
            self.hold(chunk);
        }
        None
    }

    /// Adds a batch, and compresses a full chunk on this thread.
    pub(crate) fn add_blocking(&mut self, batch: PendingLinkBatch) {
        if let Some(chunk) = self.add(batch) {
            self.add_blocking(chunk.compress());
        }
    }

    /// Calls `each` with every link, in no fixed order of pages.
    pub(crate) fn for_each(&self, mut each: impl FnMut(PendingLink)) -> io::Result<()> {
        self.held.iter().chain([&self.filling]).try_for_each(|chunk| chunk.for_each(&mut each))?;
        let Some(file) = &self.file else { return Ok(()) };
        for range in &self.spilled {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            file.read_exact_at(&mut bytes, range.start)?;
            PendingLinkBatch { bytes, is_compressed: true }.for_each(&mut each)?;
        }
        Ok(())
    }

    pub(crate) fn retain(&mut self, mut is_kept: impl FnMut(&PendingLink) -> bool) -> io::Result<()> {
        let mut kept = Self::default();
        self.for_each(|link| {
            if is_kept(&link) {
                let mut batch = PendingLinkBatch::default();
                batch.push(&link);
                kept.add_blocking(batch);
            }
        })?;
        *self = kept;
        Ok(())
    }

    fn hold(&mut self, mut chunk: PendingLinkBatch) {
        chunk.bytes.shrink_to_fit();
        self.held.push(chunk);
    }

    fn spill(&mut self, compressed: &[u8]) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let start = self.spilled.last().map_or(0, |last| last.end);
        file.write_all_at(compressed, start)?;
        self.spilled.push(start..start + compressed.len() as u64);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_outgrows_memory_comes_back_from_the_file() {
        let (mut log, excerpt) = (PendingLinks::default(), "caf\u{e9} ".repeat(2_000));
        let link = |page| PendingLink {
            page,
            target: page + 1,
            position: LinkPosition { line: 3, column: 4, rendered: false },
            kind: LinkKind::Anchor,
            needs_anchor: true,
            address: "https://a.example/b#c",
            excerpt: &excerpt,
        };
        for page in 0..2_000 {
            let mut batch = PendingLinkBatch::default();
            batch.push(&link(page));
            log.add_blocking(batch);
        }
        assert_eq!(log.held.len(), CHUNKS_HELD);
        assert!(log.spilled.len() > 1);
        let mut pages = Vec::new();
        let read = log.for_each(|read| {
            assert_eq!(read, link(read.page));
            pages.push(read.page);
        });
        read.unwrap();
        pages.sort_unstable();
        assert!(pages.into_iter().eq(0..2_000));
    }
}
