//! Remembers which addresses on other hosts were alive, in one file that CI can keep between runs.
//!
//! The file has a digest of each address and never the address, which may hold a token. No other verdict is kept.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::digest;
use sitemend_base::output_file;
use url::Url;

/// About a million addresses.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AliveCache {
    /// When each address answered, in seconds since 1970, by its digest.
    alive: BTreeMap<String, i64>,
}

impl AliveCache {
    /// Reads the file. One that is missing or empty is an empty cache.
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)) {
            Ok(0) => Ok(Self::default()),
            Ok(_) => serde_json::from_slice(&bytes).map_err(|_| io::Error::other("it is not a cache of lint's")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn is_alive(&self, url: &Url, now: Timestamp, lifetime: Duration) -> bool {
        self.alive.get(&digest(url.as_str())).is_some_and(|answered| is_within(*answered, now, lifetime))
    }

    pub(super) fn add(&mut self, url: &Url, now: Timestamp) {
        self.alive.insert(digest(url.as_str()), now.as_second());
    }

    /// Writes the answers that are younger than `lifetime`, with those that another run has saved meanwhile.
    pub(super) fn save(mut self, path: &Path, now: Timestamp, lifetime: Duration) -> io::Result<()> {
        for (address, answered) in Self::read(path)?.alive {
            self.alive.entry(address).or_insert(answered);
        }
        self.alive.retain(|_, answered| is_within(*answered, now, lifetime));
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        output_file::write(path, |file| file.write_all(&serde_json::to_vec_pretty(&self)?))
    }
}

/// A time to come is within no period, as the clock has been set back.
fn is_within(answered: i64, now: Timestamp, period: Duration) -> bool {
    u64::try_from(now.as_second().saturating_sub(answered)).is_ok_and(|age| age < period.as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn an_answer_expires_and_its_address_is_not_in_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let (path, url) = (folder.path().join("new/cache"), Url::parse("https://a.example/?token=opal").unwrap());
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut cache = AliveCache::read(&path).unwrap();
        cache.add(&url, at(5000));
        cache.save(&path, at(5000), HOUR).unwrap();
        assert!(!std::fs::read_to_string(&path).unwrap().contains("opal"));
        let cache = AliveCache::read(&path).unwrap();
        assert_eq!([4999, 5000, 8599, 8600].map(|now| cache.is_alive(&url, at(now), HOUR)), [false, true, true, false]);
        cache.save(&path, at(8600), HOUR).unwrap();
        assert!(AliveCache::read(&path).unwrap().alive.is_empty());
    }

    #[test]
    fn another_file_is_never_replaced() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "# Notes").unwrap();
        assert!(AliveCache::default().save(file.path(), Timestamp::UNIX_EPOCH, HOUR).is_err());
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "# Notes");
    }
}
