//! Journeys under a schedule.

use super::{Daemon, SITE};
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

#[test]
fn the_rounds_of_a_continuous_crawl_send_no_form_and_close_no_journeys_bug() {
    let site = ScriptedHost::start(
        "'/' = '<form method=post action=/order><button>Buy</button></form>'\n'/order' = 'Sold out'",
    );
    let journey = "[[journey]]\nname = 'buy'\ntimeout = '1s'\nsteps = [{ click = 'button' }, { expect = 'Thanks' }]";
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{}'\nschedule = 'continuous'\n{journey}", site.origin));
    let daemon = Daemon::start(&project, &[]);
    daemon.wait_for("swept", 3);
    assert_eq!(site.requests("/order").len(), 1);
    assert_eq!(daemon.bugs(SITE), ["todo reader-error: /"]);
}
