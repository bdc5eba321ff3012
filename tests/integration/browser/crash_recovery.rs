use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::*;

const FINE: (&str, &str) = ("/fine", "<body><script>document.write('Fine')</script>");

fn signal(process: u32, signal: i32) {
    // SAFETY: a plain system call, on a child of this test.
    assert_eq!(unsafe { libc::kill(process as i32, signal) }, 0);
}

/// A script that starts Chromium and notes its process id, so that a test can find what it has started.
struct ChromeLauncher(TempDir);

impl ChromeLauncher {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let script = folder.path().join("chrome");
        std::fs::write(&script, "#!/bin/sh\necho $$ >\"$0.pid\"\nexec chromium \"$@\"\n").unwrap();
        std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
        Self(folder)
    }

    fn browser(&self, timeout: Period) -> TestBrowser {
        let chrome = Some(self.0.path().join("chrome"));
        TestBrowser::with(RenderConfig { chrome, timeout, ..RenderConfig::default() }, &[FINE])
    }

    /// The Chrome that was started last.
    fn process_id(&self) -> u32 {
        std::fs::read_to_string(self.0.path().join("chrome.pid")).unwrap().trim().parse().unwrap()
    }

    /// The processes of that Chrome's tabs, which are in its process group.
    fn tab_process_ids(&self) -> Vec<u32> {
        let arguments = ["-g", &self.process_id().to_string(), "-f", "type=renderer"];
        let listed = std::process::Command::new("pgrep").args(arguments).output().unwrap();
        String::from_utf8(listed.stdout).unwrap().lines().map(|id| id.parse().unwrap()).collect()
    }
}

#[tokio::test]
async fn a_hung_tab_costs_its_own_page_only() {
    let chrome = TestBrowser::with(
        RenderConfig { timeout: Period::seconds(12), ..RenderConfig::default() },
        &[
            FINE,
            ("/hang", "<script>for (;;) {}</script>"),
            ("/clings", "Text<script>onpagehide = onbeforeunload = () => { for (;;) {} }</script>"),
            ("/waits", "Text<script>fetch('/fine?delay=600000')</script>"),
        ],
    );
    let after_clinging = async {
        chrome.render("/clings").await;
        chrome.text("/fine").await
    };
    let (hang, waits, fine) = tokio::join!(chrome.try_render("/hang"), chrome.render("/waits"), after_clinging);
    assert!(matches!(hang, Err(RenderError::TimedOut(_))), "{hang:?}");
    assert_eq!(waits.withheld, ["https://site.test/fine?delay=600000: no answer in time"]);
    assert_eq!((&*fine, &*chrome.text("/fine").await), ("Fine", "Fine"));
}

#[tokio::test]
async fn a_crashed_tab_or_browser_is_replaced() {
    let launcher = ChromeLauncher::new();
    let chrome = launcher.browser(Period::seconds(90));
    chrome.render("/fine").await;
    let (first, tabs) = (launcher.process_id(), launcher.tab_process_ids());
    assert!(!tabs.is_empty(), "a quiet tab is kept");
    for tab in tabs {
        // SAFETY: a plain system call, on a child of this test's Chrome. A spare one may have ended by itself.
        unsafe { libc::kill(tab as i32, libc::SIGKILL) };
    }
    assert_eq!(chrome.text("/fine").await, "Fine");
    assert_eq!(launcher.process_id(), first, "only the tab is replaced");

    let kill_in_mid_page = async {
        while !chrome.asked().contains(&"GET /fine?delay=2000".into()) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        signal(first, libc::SIGKILL);
    };
    assert_eq!(tokio::join!(chrome.text("/fine?delay=2000"), kill_in_mid_page).0, "Fine");
    assert_ne!(launcher.process_id(), first);
}

#[tokio::test]
async fn a_hung_browser_is_replaced_and_ended() {
    let launcher = ChromeLauncher::new();
    let chrome = launcher.browser(Period::seconds(12));
    chrome.render("/fine").await;
    let hung = launcher.process_id();
    signal(hung, libc::SIGSTOP);
    assert_eq!(chrome.text("/fine").await, "Fine");
    // SAFETY: signal 0 only asks whether the process exists.
    assert_eq!(unsafe { libc::kill(hung as i32, 0) }, -1);
}

#[tokio::test]
async fn a_missing_or_broken_chrome_is_named() {
    for (program, why) in [("/no/such/chrome", "No such file"), ("false", "ended without a word")] {
        let chrome =
            TestBrowser::with(RenderConfig { chrome: Some(program.into()), ..RenderConfig::default() }, &[FINE]);
        let Err(RenderError::Unavailable(message)) = chrome.try_render("/fine").await else {
            panic!("{program} rendered")
        };
        assert!([program, why, "[render] chrome"].iter().all(|part| message.contains(part)), "{message}");
    }
}
