//! Undoes a response's `Content-Encoding`. reqwest's own decoding knows fewer spellings than a browser does.
//!
//! It reads gzip, `x-gzip`, deflate with or without its wrapper, Brotli and Zstandard, in any letter case.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, GzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap};

pub(super) const ACCEPTED_CODINGS: &str = "gzip, deflate, br, zstd";
const MAX_CODINGS: usize = 4;

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

/// The codings of one body, in the order in which they were applied.
pub(super) struct ContentCodings(Vec<Coding>);

impl ContentCodings {
    /// Reads the codings, and removes the headers that will not hold for the decoded body. As in a browser, a name that
    /// is not known leaves the body as it is.
    pub(super) fn take(headers: &mut HeaderMap) -> Self {
        let values = headers.get_all(CONTENT_ENCODING).iter().map(|value| value.to_str().unwrap_or_default());
        let codings = values.flat_map(|list| list.split(',')).map(|name| match &*name.trim().to_ascii_lowercase() {
            "gzip" | "x-gzip" => Some(Coding::Gzip),
            "deflate" => Some(Coding::Deflate),
            "br" => Some(Coding::Brotli),
            "zstd" => Some(Coding::Zstd),
            _ => None,
        });
        let codings: Vec<Coding> = codings.collect::<Option<_>>().unwrap_or_default();
        if !codings.is_empty() {
            headers.remove(CONTENT_ENCODING);
            headers.remove(CONTENT_LENGTH);
        }
        Self(codings)
    }

    /// Decodes `body` in place, and stops once it holds more than `limit` bytes. After an error, it holds what could be
    /// decoded.
    pub(super) fn decode(&self, body: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        if self.0.len() > MAX_CODINGS {
            return Err(io::Error::other(format!("it is compressed more than {MAX_CODINGS} times")));
        }
        let mut result = Ok(());
        for coding in self.0.iter().rev() {
            let encoded = std::mem::take(body);
            let decoder: Box<dyn Read> = match coding {
                _ if encoded.is_empty() => break,
                Coding::Gzip => Box::new(GzDecoder::new(&encoded[..])),
                Coding::Deflate if has_zlib_header(&encoded) => Box::new(ZlibDecoder::new(&encoded[..])),
                Coding::Deflate => Box::new(DeflateDecoder::new(&encoded[..])),
                Coding::Brotli => Box::new(brotli::Decompressor::new(&encoded[..], 16 << 10)),
                Coding::Zstd => Box::new(zstd::Decoder::with_buffer(&encoded[..])?),
            };
            result = result.and(decoder.take(limit as u64 + 1).read_to_end(body).map(drop));
        }
        result
    }
}

fn has_zlib_header(body: &[u8]) -> bool {
    matches!(*body, [method, flags, ..] if method & 0x0f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

    use super::*;

    fn bytes_of(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn decoded(header: &str, mut body: Vec<u8>, limit: usize) -> io::Result<Vec<u8>> {
        let mut headers = HeaderMap::from_iter([(CONTENT_ENCODING, header.parse().unwrap())]);
        ContentCodings::take(&mut headers).decode(&mut body, limit).map(|()| body)
    }

    #[test]
    fn every_coding_that_a_browser_reads_is_read() {
        let (text, level) = (&b"<p>Tides</p>"[..], Compression::default());
        let gzip = bytes_of(GzEncoder::new(text, level));
        for (header, body) in [
            ("GZip", gzip.clone()),
            ("x-gzip", gzip.clone()),
            ("deflate", bytes_of(ZlibEncoder::new(text, level))),
            ("Deflate", bytes_of(DeflateEncoder::new(text, level))),
            ("BR", bytes_of(brotli::CompressorReader::new(text, 4096, 5, 20))),
            ("gzip, zstd", zstd::encode_all(&gzip[..], 1).unwrap()),
            ("UTF-8", text.to_vec()),
        ] {
            assert_eq!(decoded(header, body, 100).unwrap(), text, "{header}");
        }
        assert!(decoded("gzip", gzip[..gzip.len() - 12].to_vec(), 100).is_err());
    }

    #[test]
    fn a_bomb_stops_at_the_limit() {
        let bomb = bytes_of(GzEncoder::new(io::repeat(0).take(1 << 20), Compression::fast()));
        assert_eq!(decoded("gzip", bomb, 1_000).unwrap().len(), 1_001);
    }
}
