//! Who can read the state folder, what git sees of it, and a database that has lost rows.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::blog::Blog;
use crate::support::command::CommandOutput;
use crate::support::ledger::LedgerCommands;

/// Returns a blog whose state folder is there already, open to all, and holds these files.
fn with_state_folder(name: &str, files: &[(&str, &str)]) -> Blog {
    let blog = Blog::new();
    blog.post("a", "A cafÃ© by the sea.\n");
    blog.write("sitemend.toml", format!("state = '{name}'\n{}", blog.read("sitemend.toml")));
    fs::create_dir(blog.path(name)).unwrap();
    fs::set_permissions(blog.path(name), Permissions::from_mode(0o755)).unwrap();
    for (file, text) in files {
        blog.write(&format!("{name}/{file}"), text);
    }
    blog
}

fn mode(blog: &Blog, name: &str) -> u32 {
    fs::metadata(blog.path(name)).unwrap().permissions().mode() & 0o777
}

/// Lists the files in `folder` that `git add` would take.
fn seen_by_git(blog: &Blog, folder: &str) -> Vec<String> {
    let git = |arguments: &[&str]| {
        CommandOutput::from(Command::new("git").args(arguments).current_dir(blog.root()).output().unwrap())
            .exits(0)
            .stdout
    };
    git(&["init", "--quiet"]);
    git(&["ls-files", "--others", "--exclude-standard", folder]).lines().map(String::from).collect()
}

#[test]
fn a_folder_that_was_made_beforehand_is_closed_and_ignored() {
    for (name, files) in [(".sitemend", &[("notes", "")][..]), ("volume", &[(".gitkeep", ""), (".gitignore", "*.log")])]
    {
        let blog = with_state_folder(name, files);
        blog.sweep();
        assert_eq!((mode(&blog, name), seen_by_git(&blog, name)), (0o700, vec![]), "{name}");
    }
}

#[test]
fn in_a_folder_with_other_files_only_the_state_is_closed_and_ignored() {
    let blog = with_state_folder("data", &[("prices.csv", "1,2"), (".gitignore", "*.log")]);
    let mode_of_prices = mode(&blog, "data/prices.csv");
    blog.sweep();
    assert_eq!(blog.heal(), ["healed encoding-artifact: /a/"]);
    assert_eq!((mode(&blog, "data"), mode(&blog, "data/prices.csv")), (0o755, mode_of_prices));
    assert_eq!(seen_by_git(&blog, "data"), ["data/.gitignore", "data/prices.csv"]);
    for entry in fs::read_dir(blog.path("data")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let is_the_users = name == "prices.csv" || name == ".gitignore";
        assert!(is_the_users || mode(&blog, &format!("data/{name}")) & 0o077 == 0, "{name}");
    }
    let ignored = blog.read("data/.gitignore");
    assert!(ignored.starts_with("*.log\n") && ignored.matches("/undo\n").count() == 1, "{ignored}");
}

#[test]
fn a_persons_own_db_folder_is_not_taken_over() {
    let blog = with_state_folder("app", &[("Gemfile", ""), ("db/schema.rb", "")]);
    blog.run(&["sweep"]).refuses(&["holds other files", "`db`", "state ="]);
    assert_eq!(fs::read_dir(blog.path("app/db")).unwrap().count(), 1);
}

/// sled keeps a node of more than about 128 KB in a file of its own.
fn with_blobs() -> (Blog, Vec<PathBuf>) {
    let blog = Blog::new();
    let links: String = (0..60).map(|number| format!("[A link](/{number}-{}/) ", "x".repeat(1500))).collect();
    for name in ["a", "b", "c"] {
        blog.post(name, &links);
    }
    assert_eq!(blog.sweep(), [3, 0, 0]);
    let blobs: Vec<PathBuf> =
        fs::read_dir(blog.path(".sitemend/db/blobs")).unwrap().map(|blob| blob.unwrap().path()).collect();
    assert!(!blobs.is_empty());
    (blog, blobs)
}

#[test]
fn a_ledger_that_lost_its_blobs_is_never_taken_for_an_emptier_one() {
    let losses: [fn(&PathBuf); 2] = [|blob| fs::write(blob, "").unwrap(), |blob| fs::remove_file(blob).unwrap()];
    for lose in losses {
        // sled replays its log at the first opening, and relies on its snapshot at later ones.
        for was_opened_since in [false, true] {
            let (blog, blobs) = with_blobs();
            if was_opened_since {
                blog.run(&["bugs"]).exits(0);
            }
            blobs.iter().for_each(lose);
            for command in ["bugs", "sweep", "export"] {
                blog.run(&[command]).refuses(&["is damaged", "aside"]);
            }
            fs::rename(blog.path(".sitemend/db"), blog.path(".sitemend/db.damaged")).unwrap();
            assert_eq!(blog.sweep(), [3, 0, 0]);
        }
    }
}

#[test]
fn every_blob_is_synced() {
    let (blog, _) = with_blobs();
    fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    let mut traced = Command::new("strace");
    traced.args(["-fy", "-o", "calls", "-e", "trace=fsync,fdatasync", env!("CARGO_BIN_EXE_sitemend"), "sweep"]);
    CommandOutput::from(traced.current_dir(blog.root()).env_remove("http_proxy").output().unwrap()).exits(1);
    let calls = blog.read("calls");
    assert!(calls.contains("db/blobs>"), "{calls}");
    for blob in fs::read_dir(blog.path(".sitemend/db/blobs")).unwrap() {
        assert!(calls.contains(&format!("db/blobs/{}>", blob.unwrap().file_name().display())), "{calls}");
    }
}

/// A full disk can leave a part of a batch: here a bug without its title, and a title without its bug.
#[test]
fn half_of_a_batch_files_no_bug_twice_and_fails_no_sweep() {
    let blog = Blog::new();
    blog.post("a", "A cafÃ© by the sea.\n").sweep();
    let database = sled::Config::new().path(blog.path(".sitemend/db")).flush_every_ms(None).open().unwrap();
    assert!(database.remove("tencoding-artifact: /a/").unwrap().is_some());
    database.insert("tencoding-artifact: /b/", "2").unwrap();
    database.flush().unwrap();
    drop(database);
    assert_eq!(blog.post("b", "A crÃ¨me for two.\n").sweep(), [1, 1, 0]);
}
