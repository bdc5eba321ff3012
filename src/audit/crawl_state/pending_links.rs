//! The links whose fate was open or bad when their page was read, in a log that is read back at the end.
//!
//! On a large site that is half of all links, so past a few megabytes the log goes to a file without a name.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use sitemend_base::locked;
use sitemend_crawl::link_graph::UrlId;
use sitemend_page::LinkKind;

const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_HELD: usize = 12;

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub struct PendingLink<'a> {
    pub page: UrlId,
    pub target: UrlId,
    pub line: u32,
    pub column: u32,
    pub rendered: bool,
    pub kind: LinkKind,
    pub needs_anchor: bool,
    /// As the page has it, absolute and with its fragment.
    pub address: &'a str,
    pub excerpt: &'a str,
}

impl<'a> PendingLink<'a> {
    pub fn fragment(&self) -> Option<&'a str> {
        self.address.split_once('#').filter(|_| self.needs_anchor).map(|(_, fragment)| fragment)
    }
}

/// One page's mentions, encoded before the log is locked.
#[derive(Default)]
pub struct PendingLinkBatch(Vec<u8>);

impl PendingLinkBatch {
    pub fn push(&mut self, mention: &PendingLink) {
        postcard::to_io(mention, &mut self.0).expect("memory takes any write");
    }
}

#[derive(Default)]
pub struct PendingLinks(Mutex<PendingLinkChunks>);

#[derive(Default)]
struct PendingLinkChunks {
    filling: Vec<u8>,
    held: Vec<Vec<u8>>,
    file: Option<File>,
    /// Where each compressed chunk lies in the file.
    spilled: Vec<Range<u64>>,
}

impl PendingLinks {
    pub fn add(&self, PendingLinkBatch(bytes): PendingLinkBatch) {
        let mut log = locked(&self.0);
        log.filling.extend_from_slice(&bytes);
        if log.filling.len() >= CHUNK_BYTES {
            let mut chunk = std::mem::take(&mut log.filling);
            // Without room on the disk, memory has to do.
            if log.held.len() < CHUNKS_HELD || log.spill(&chunk).is_err() {
                chunk.shrink_to_fit();
                log.held.push(chunk);
            }
        }
    }

    /// In no fixed order of pages.
    pub fn for_each(&self, mut each: impl FnMut(PendingLink)) -> io::Result<()> {
        let log = locked(&self.0);
        let mut decode = |mut bytes: &[u8]| {
            while !bytes.is_empty() {
                let (mention, rest) = postcard::take_from_bytes(bytes).map_err(io::Error::other)?;
                each(mention);
                bytes = rest;
            }
            io::Result::Ok(())
        };
        log.held.iter().chain([&log.filling]).try_for_each(|chunk| decode(chunk))?;
        let Some(file) = &log.file else { return Ok(()) };
        for place in &log.spilled {
            let mut packed = vec![0; (place.end - place.start) as usize];
            file.read_exact_at(&mut packed, place.start)?;
            decode(&zstd::decode_all(&packed[..])?)?;
        }
        Ok(())
    }

    pub fn retain(&self, mut is_kept: impl FnMut(&PendingLink) -> bool) -> io::Result<()> {
        let kept = Self::default();
        self.for_each(|mention| {
            if is_kept(&mention) {
                let mut batch = PendingLinkBatch::default();
                batch.push(&mention);
                kept.add(batch);
            }
        })?;
        std::mem::swap(&mut *locked(&self.0), &mut *locked(&kept.0));
        Ok(())
    }

    pub fn clear(&self) {
        *locked(&self.0) = PendingLinkChunks::default();
    }
}

impl PendingLinkChunks {
    fn spill(&mut self, chunk: &[u8]) -> io::Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            None => tempfile::tempfile()?,
        };
        let file = self.file.insert(file);
        let (start, packed) = (self.spilled.last().map_or(0, |last| last.end), zstd::bulk::compress(chunk, 1)?);
        file.write_all_at(&packed, start)?;
        self.spilled.push(start..start + packed.len() as u64);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_outgrows_memory_comes_back_from_the_file() {
        let (mentions, excerpt) = (PendingLinks::default(), "caf\u{e9} ".repeat(2_000));
        let mention = |page| PendingLink {
            page,
            target: page + 1,
            line: 3,
            column: 4,
            rendered: false,
            kind: LinkKind::Anchor,
            needs_anchor: true,
            address: "https://a.example/b#c",
            excerpt: &excerpt,
        };
        for page in 0..2_000 {
            let mut batch = PendingLinkBatch::default();
            batch.push(&mention(page));
            mentions.add(batch);
        }
        assert_eq!(locked(&mentions.0).held.len(), CHUNKS_HELD);
        assert!(locked(&mentions.0).spilled.len() > 1);
        let mut pages = Vec::new();
        let read = mentions.for_each(|read| {
            assert_eq!(read, mention(read.page));
            pages.push(read.page);
        });
        read.unwrap();
        pages.sort_unstable();
        assert!(pages.into_iter().eq(0..2_000));
    }
}
