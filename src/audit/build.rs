//! Names the build by a hash of its sources, so that workers and the cache can tell whether other code judged a page.
//! It is the same on every system.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// These folders hold all that has a say in a page's result, or in how a worker sends it.
const FOLDERS: [&str; 10] = [
    "rules",
    "src/base",
    "src/page",
    "src/rules",
    "src/config",
    "src/crawl",
    "src/browser",
    "src/evidence",
    "src/audit",
    "src/workers",
];

fn main() -> io::Result<()> {
    let top = Path::new("../..");
    let mut files = Vec::new();
    for folder in FOLDERS {
        gather(&top.join(folder), &mut files)?;
    }
    files.sort();
    files.push(top.join("Cargo.lock"));
    // A new rule is embedded without any other file changing. In `src`, an editor's swap file must cause no rebuild.
    println!("cargo::rerun-if-changed=../../rules");
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for file in &files {
        println!("cargo::rerun-if-changed={}", file.display());
        let (name, text) = (file.to_string_lossy(), fs::read_to_string(file)?);
        // Line by line, as git may rewrite line ends.
        for line in [&*name].into_iter().chain(text.lines()) {
            // 64-bit FNV-1a.
            hash =
                line.bytes().chain([0]).fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        }
    }
    println!("cargo::rustc-env=SITEMEND_BUILD={}+{hash:016x}", env!("CARGO_PKG_VERSION"));
    Ok(())
}

fn gather(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if path.is_dir() {
            gather(&path, files)?;
        } else if path.extension().is_some_and(|kind| ["rs", "js", "toml", "txt"].iter().any(|known| kind == *known)) {
            files.push(path);
        }
    }
    Ok(())
}
