//! Strict UTF-8, for secrets, PEM files and API bodies. A wrong guess at their encoding would change them silently.

/// The error holds none of the bytes, which may be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not UTF-8")]
pub struct NotUtf8;

/// Returns the text, without the byte order mark that Windows editors and PHP files put before it.
pub fn decode_strict(bytes: &[u8]) -> Result<&str, NotUtf8> {
    let text = str::from_utf8(bytes).map_err(|_| NotUtf8)?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_dropped_and_other_encodings_are_refused() {
        assert_eq!(decode_strict("\u{feff}café".as_bytes()), Ok("café"));
        assert_eq!(decode_strict(b"caf\xe9"), Err(NotUtf8));
        assert_eq!(decode_strict(b"\xff\xfea\0"), Err(NotUtf8));
    }
}
