//! Setting a site up, and the whole loop on each store. What every store must do is tested in `tests/integration/stores`.

mod block_hooks;
mod heal_and_undo;
mod init_and_doctor;
mod later_edits;
mod secrets;

use crate::support::command::Project;

fn project(url: &str, settings: &str) -> Project {
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{url}'\nmode = 'heal'\nrender.mode = 'never'\n{settings}"));
    project
}
