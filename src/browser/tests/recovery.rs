use chromiumoxide::cdp::browser_protocol::page::CrashParams;

use super::*;

const FINE: (&str, &str) = ("/fine", "<body><script>document.write('Fine')</script>");

fn signal(process: u32, signal: i32) {
    // SAFETY: a plain system call, on a child of this test.
    assert_eq!(unsafe { libc::kill(process as i32, signal) }, 0);
}

#[tokio::test]
async fn a_hung_tab_costs_its_own_page_only() {
    let rig = TestBrowser::with(
        RenderConfig { timeout: Period::seconds(12), ..RenderConfig::default() },
        &[
            FINE,
            ("/hang", "<script>for (;;) {}</script>"),
            ("/clings", "Text<script>onpagehide = onbeforeunload = () => { for (;;) {} }</script>"),
            ("/waits", "Text<script>fetch('/fine?delay=600000')</script>"),
        ],
    );
    let after_clinging = async {
        rig.render("/clings").await;
        rig.text("/fine").await
    };
    let (hang, waits, fine) = tokio::join!(rig.try_render("/hang"), rig.render("/waits"), after_clinging);
    assert!(matches!(hang, Err(RenderError::TimedOut(_))), "{hang:?}");
    assert_eq!(waits.withheld, ["https://site.test/fine?delay=600000: no answer in time"]);
    assert_eq!((&*fine, &*rig.text("/fine").await), ("Fine", "Fine"));
}

#[tokio::test]
async fn a_crashed_tab_or_browser_is_replaced() {
    let rig = TestBrowser::new(&[FINE]);
    rig.render("/fine").await;
    let tab = rig.browser.pool.used_tab().expect("a quiet tab is kept");
    assert!(matches!(tab.call(CrashParams {}).await, Err(RenderError::Crashed)));
    let first = tab.chrome.process_id();
    rig.browser.pool.give_back(tab);
    assert_eq!(rig.text("/fine").await, "Fine");

    let kill_in_mid_page = async {
        while !rig.asked().contains(&"GET /fine?delay=2000".into()) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        signal(first, libc::SIGKILL);
    };
    assert_eq!(tokio::join!(rig.text("/fine?delay=2000"), kill_in_mid_page).0, "Fine");
    assert_ne!(rig.browser.pool.chrome().await.unwrap().process_id(), first);
}

#[tokio::test]
async fn a_hung_browser_is_replaced_and_ended() {
    let rig = TestBrowser::with(RenderConfig { timeout: Period::seconds(12), ..RenderConfig::default() }, &[FINE]);
    rig.render("/fine").await;
    let hung = rig.browser.pool.chrome().await.unwrap().process_id();
    signal(hung, libc::SIGSTOP);
    assert_eq!(rig.text("/fine").await, "Fine");
    // SAFETY: signal 0 only asks whether the process exists.
    assert_eq!(unsafe { libc::kill(hung as i32, 0) }, -1);
}

#[tokio::test]
async fn a_missing_or_broken_chrome_is_named() {
    for (program, why) in [("/no/such/chrome", "No such file"), ("false", "ended without a word")] {
        let rig = TestBrowser::with(RenderConfig { chrome: Some(program.into()), ..RenderConfig::default() }, &[FINE]);
        let Err(RenderError::Unavailable(message)) = rig.try_render("/fine").await else {
            panic!("{program} rendered")
        };
        assert!([program, why, "[render] chrome"].iter().all(|part| message.contains(part)), "{message}");
    }
}
