//! How the ledger lies on disk: a locked, private folder with a sled database and JSON files beside it.
//!
//! The folder has these entries:
//!
//! | file | holds |
//! | --- | --- |
//! | `ledger.json` | the format's version, the site, and the last run |
//! | `db/` | bugs, notes, runs, pulls, known moves, their redirects and the list of writes, in sled. No page bodies |
//! | `undo/N.json` | one write: the document, its version, and its whole text `before` and `after`. Never pruned |
//! | `survey.json` | the routes and sitemap that sweeps saw, which `lint` reads, and any outage |
//! | `identities.bin` | a few hundred bytes for each page and file, by which it is found after a move |
//! | `other-hosts.json` | for how long links to other hosts have been unverified, and the archive's copies of them |
//! | `daemon/`, `daemon.sock`, `daemon.token`, `sites/` | the daemon's chart, its socket, its token, and the ledgers of configs that share this folder |
//! | `lock` | held by the one process that has the ledger open, and names it |

pub(crate) mod database;
pub(crate) mod id_blocks;
pub mod json_file;
pub(crate) mod pack_rows;
pub mod permissions;
pub(crate) mod rows;
pub(crate) mod state_folder;
