//! Reads from git which files of a folder were renamed or deleted, and follows each rename to its end.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use sitemend_config::process::{self, ProcessOutput};
use sitemend_config::secret_masking::withhold_from;
use tokio::process::Command;

/// These variables are set when sitemend runs in a hook, where they would point git at another repository.
pub(crate) const REPOSITORY_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"];
/// Reading the history runs no program of the repository's, and fetches nothing into a partial clone.
const SETTINGS: [&str; 4] =
    ["core.fsmonitor=false", "protocol.allow=never", "log.showSignature=false", "log.follow=false"];
/// git compares the texts of at most 5,000 deleted and added files in one commit.
const DIFF_OPTIONS: [&str; 8] =
    ["--raw", "--abbrev=16", "-z", "--relative", "-l5000", "--no-ext-diff", "--no-textconv", "--no-color"];
const RENAMED_OR_DELETED: &str = "--diff-filter=DR";
const TIME_LIMIT: Duration = Duration::from_secs(120);
const BLOBS_PER_CALL: usize = 64;
const BLOB_SEPARATOR: &str = "\u{1}sitemend\u{1}";

/// What has become of a path that a file once had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct FileFate {
    /// The file's last text at that path.
    pub blob: String,
    /// Its path after the last rename, or `None` if it was deleted in the end.
    pub path: Option<String>,
    /// The commits that renamed it, oldest first. An empty name stands for what is staged.
    pub commits: Vec<String>,
    /// How much of it stayed in the rename that changed it most, in percent.
    pub similarity: u8,
}

/// A path at which the working tree differs from a commit.
pub(super) struct ChangedPath {
    pub path: String,
    /// git's letter for it, such as `A` for added and `D` for deleted.
    pub status: char,
    /// What the commit has at that path.
    pub blob: String,
}

pub(super) struct GitFolder<'f>(pub &'f Path);

pub(super) enum RepositoryKind {
    None,
    Shallow,
    Whole,
}

impl GitFolder<'_> {
    async fn git(&self, arguments: &[&str], input: Option<&str>) -> Result<ProcessOutput> {
        let mut git = Command::new("git");
        withhold_from(&mut git);
        for name in REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        git.envs([("LC_ALL", "C"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_OPTIONAL_LOCKS", "0")]).current_dir(self.0);
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        process::run_until_output_limit(git, input.map(str::as_bytes), TIME_LIMIT).await
    }

    /// Fails only where there is a repository that git will not read.
    pub(super) async fn repository(&self) -> Result<RepositoryKind> {
        if !self.0.canonicalize()?.ancestors().any(|folder| folder.join(".git").exists()) {
            return Ok(RepositoryKind::None);
        }
        let done = self.git(&["rev-parse", "--is-shallow-repository", "--verify", "--quiet", "HEAD"], None).await?;
        // git says nothing of a repository that has no commit yet.
        ensure!(done.status.success() || done.stderr.is_empty(), "{}", done.stderr.lines().next().unwrap_or_default());
        Ok(match done.stdout.lines().next() {
            _ if !done.status.success() => RepositoryKind::None,
            Some("true") => RepositoryKind::Shallow,
            _ => RepositoryKind::Whole,
        })
    }

    /// Returns the fate of each path that `paths` match, and whether the history was too long to be read whole. A file
    /// counts as renamed if `percent` of it stayed.
    pub(super) async fn fates(&self, paths: &[String], percent: u8) -> Result<(BTreeMap<String, FileFate>, bool)> {
        let similar = format!("-M{percent}%");
        let paths: Vec<&str> =
            [RENAMED_OR_DELETED, &*similar, "HEAD", "--"].into_iter().chain(paths.iter().map(String::as_str)).collect();
        // Without `--full-history`, one subtree merge can hide years.
        let log = ["log", "--full-history", "--no-merges", "--date-order", "--format=%x01%h"];
        let mut changes = String::from("\u{1}\0");
        let mut is_cut = false;
        for command in [&["diff", "--cached"][..], &log] {
            let done = self.git(&[command, &DIFF_OPTIONS, &paths].concat(), None).await?;
            ensure!(
                done.status.success() || done.is_truncated,
                "{}",
                done.stderr.lines().next_back().unwrap_or_default()
            );
            changes.push_str(&done.stdout);
            is_cut |= done.is_truncated;
        }
        Ok((follow(&changes), is_cut))
    }

    async fn output(&self, arguments: &[&str], input: Option<&str>) -> Result<String> {
        let done = self.git(arguments, input).await?;
        ensure!(done.status.success(), "{}", done.stderr.lines().next().unwrap_or("git printed too much"));
        Ok(done.stdout)
    }

    /// Lists what differs between a commit and the working tree. A rename is a deletion and an addition.
    pub(super) async fn changes_since(&self, commit: &str) -> Result<Vec<ChangedPath>> {
        let options = ["--diff-filter=ADM", "--no-renames", "--ignore-submodules", commit, "--"];
        let printed = self.output(&[&["diff"][..], &DIFF_OPTIONS, &options].concat(), None).await?;
        let (mut fields, mut changes) = (printed.split('\0'), Vec::new());
        while let Some((status, path)) = fields.next().zip(fields.next()) {
            let [_, _, blob, _, status] = status.split_whitespace().collect::<Vec<_>>()[..] else { break };
            let status = status.chars().next().unwrap_or_default();
            changes.push(ChangedPath { path: path.into(), status, blob: blob.into() });
        }
        Ok(changes)
    }

    /// Returns the fate of each path that was renamed or deleted since the commit, in the index or the working tree.
    pub(super) async fn fates_since(&self, commit: &str, percent: u8) -> Result<BTreeMap<String, FileFate>> {
        let (similar, mut changes) = (format!("-M{percent}%"), String::new());
        // The index may still know of a rename, however much the file was edited afterwards.
        for compared in [&["--"][..], &["--cached", commit, "--"]] {
            changes.push_str("\u{1}\0");
            changes += &self
                .output(&[&["diff", RENAMED_OR_DELETED, &similar][..], &DIFF_OPTIONS, compared].concat(), None)
                .await?;
        }
        Ok(follow(&changes))
    }

    /// Lists the files that are neither tracked nor ignored, but for those whose name [`Self::blobs_of`] cannot pass on.
    pub(super) async fn untracked(&self) -> Result<Vec<String>> {
        let printed = self.git(&["ls-files", "--others", "--exclude-standard", "-z"], None).await?.stdout;
        let names = printed.split_terminator('\0').filter(|name| !name.contains(['\n', '\r', '"']));
        Ok(names.map(String::from).collect())
    }

    /// Returns the name that each file's bytes would have as a blob, cut short as in a diff.
    pub(super) async fn blobs_of(&self, paths: &[String]) -> Result<Vec<String>> {
        let listed: String = paths.iter().flat_map(|path| [path.as_str(), "\n"]).collect();
        let printed = self.output(&["hash-object", "--no-filters", "--stdin-paths"], Some(&listed)).await?;
        Ok(printed.lines().map(|blob| blob.chars().take(16).collect()).collect())
    }

    /// Reads the texts of these blobs. One that is missing, or that comes after some huge ones, is left out.
    pub(super) async fn texts(&self, blobs: &[&str]) -> Result<HashMap<String, String>> {
        let (mut texts, format) = (HashMap::new(), format!("--batch={BLOB_SEPARATOR}%(rest)"));
        for some in blobs.chunks(BLOBS_PER_CALL) {
            let wanted: String = some.iter().map(|blob| format!("{blob} {blob}\n")).collect();
            let printed = self.git(&["cat-file", &format], Some(&wanted)).await?.stdout;
            let found = printed.split(BLOB_SEPARATOR).skip(1).filter_map(|blob| blob.split_once('\n'));
            texts.extend(found.map(|(blob, text)| (blob.to_owned(), text.to_owned())));
        }
        Ok(texts)
    }
}

/// Reads git's raw output, which has the newest commit first, so that each path's later fate is known when it is met.
fn follow(changes: &str) -> BTreeMap<String, FileFate> {
    let (mut latest, mut next) = (BTreeMap::new(), HashMap::<&str, FileFate>::new());
    for commit in changes.split('\u{1}') {
        // A field with no end was cut off.
        let mut fields = commit.split_inclusive('\0').map_while(|field| field.strip_suffix('\0'));
        let name = fields.next().unwrap_or_default().trim();
        let mut fates = Vec::new();
        while let Some((status, old)) = fields.next().zip(fields.next()) {
            let [_, _, blob, _, status] = status.split_whitespace().collect::<Vec<_>>()[..] else { break };
            let mut fate = FileFate { blob: blob.into(), path: None, commits: Vec::new(), similarity: 100 };
            if let Some(similarity) = status.strip_prefix('R').and_then(|percent| percent.parse::<u8>().ok()) {
                let Some(new) = fields.next() else { break };
                let later = next.get(new);
                fate.path = later.map_or(Some(new.into()), |later| later.path.clone());
                fate.similarity = later.map_or(similarity, |later| later.similarity.min(similarity));
                fate.commits.push(name.chars().take(7).collect());
                fate.commits.extend(later.into_iter().flat_map(|later| later.commits.iter().cloned()));
            }
            fates.push((old, fate));
        }
        // Two files may swap their names in one commit.
        for (old, fate) in fates {
            latest.entry(old.to_owned()).or_insert_with(|| fate.clone());
            next.insert(old, fate);
        }
    }
    latest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Writes commits as git does. Each change is a status and its paths.
    fn log(commits: &[(&str, &[&str])]) -> String {
        let change = |change: &&str| format!("\n:100644 100644 aaaa bbbb {}\0", change.replace(' ', "\0"));
        commits
            .iter()
            .map(|(name, changes)| format!("\u{1}{name}\0{}", changes.iter().map(change).collect::<String>()))
            .collect()
    }

    #[test]
    fn a_rename_is_followed_to_its_end_and_a_reused_path_is_not_mixed_up() {
        let fates = follow(&log(&[
            ("", &["R100 c d"]),
            ("3333333fff", &["R060 b c", "D x"]),
            ("2222222", &["R090 a b", "R100 w x", "R100 p q", "R100 q p"]),
            ("1111111", &["D a", "R100 older a2"]),
        ]));
        let fate = |path: &str| (fates[path].path.as_deref(), fates[path].commits.join(","), fates[path].similarity);
        assert_eq!(fate("a"), (Some("d"), "2222222,3333333,".into(), 60));
        assert_eq!(fate("w").0, None);
        assert_eq!([fate("p").0, fate("q").0, fate("older").0], [Some("q"), Some("p"), Some("a2")]);
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(100))]
        #[test]
        fn output_that_is_cut_anywhere_gives_no_other_fate_for_a_whole_change(cut in 0..120usize) {
            let whole = log(&[("2222222", &["R090 old new", "D gone"]), ("1111111", &["R100 first old"])]);
            let all = follow(&whole);
            for (path, fate) in follow(&whole[..cut.min(whole.len())]) {
                prop_assert_eq!(&all[&path], &fate);
            }
        }
    }
}
