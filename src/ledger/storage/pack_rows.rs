//! The bytes of a pack's two rows. They are stored, so the order of these types' fields must never change.

use std::io;

use serde::{Deserialize, Serialize};

use super::id_blocks::SlotSet;
use crate::Bug;

/// Starts a pack's row, and can be read without the rest.
#[derive(Deserialize, Serialize)]
pub(crate) struct PackHeader {
    /// A number that changes whenever the members do.
    pub generation: u64,
    pub slots: SlotSet,
}

/// What one packed bug has of its own. The members are in the order of the header's slots.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub(crate) struct PackMember {
    /// An index into the pack's common parts.
    pub common: usize,
    pub page: Box<str>,
    /// The line and column of each occurrence.
    pub positions: Box<[(u32, u32)]>,
}

/// A row that replaces the common parts of a pack, and leaves its members as they are.
#[derive(Deserialize, Serialize)]
pub(crate) struct PackUpdate {
    /// The update is void for any other generation, so a full disk that keeps only one of the rows does no harm.
    pub generation: u64,
    pub commons: Vec<Bug>,
}

impl PackHeader {
    pub(crate) fn read(row: &[u8]) -> io::Result<Self> {
        postcard::from_bytes(row).map_err(io::Error::other)
    }
}

/// The common parts are JSON, as a bug's own row is, so that a bug can gain fields.
pub(crate) fn encode(header: &PackHeader, members: &[PackMember], commons: &[Bug]) -> io::Result<Vec<u8>> {
    let body = postcard::to_stdvec(&(members, serde_json::to_string(commons)?)).map_err(io::Error::other)?;
    let mut row = postcard::to_stdvec(header).map_err(io::Error::other)?;
    row.extend(zstd::bulk::compress(&body, 3)?);
    Ok(row)
}

pub(crate) fn decode(row: &[u8]) -> io::Result<(PackHeader, Vec<PackMember>, Vec<Bug>)> {
    let (header, compressed) = postcard::take_from_bytes(row).map_err(io::Error::other)?;
    let body = zstd::decode_all(compressed)?;
    let (members, commons): (_, &str) = postcard::from_bytes(&body).map_err(io::Error::other)?;
    Ok((header, members, serde_json::from_str(commons)?))
}
