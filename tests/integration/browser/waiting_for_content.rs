use super::*;

#[tokio::test]
async fn a_page_is_read_after_its_requests_and_timers() {
    let chain = "<p id=a>Cameras</p><script>const get = n => fetch(n + '?delay=2500').then(r => r.text());
        get('/one').then(get).then(text => setTimeout(() => a.textContent = text, 50))</script>";
    let chrome = TestBrowser::new(&[
        ("/chain", chain),
        ("/one", "/two"),
        ("/two", "Arrived"),
        ("/late", "<p id=a></p><script>setTimeout(() => a.textContent = 'Late', 900)</script>"),
        ("/worker", "<p id=a></p><script>new Worker('/w.js').onmessage = e => a.textContent = e.data</script>"),
        ("/w.js", "fetch('/two').then(r => r.text()).then(postMessage)"),
    ]);
    let texts = tokio::join!(chrome.text("/chain"), chrome.text("/late"), chrome.text("/worker"));
    assert_eq!(texts, ("Arrived".into(), "Late".into(), "Arrived".into()));
}

#[tokio::test]
async fn a_page_that_ticks_polls_or_asks_is_still_read() {
    let chrome = TestBrowser::new(&[
        ("/clock", "<p id=c></p><script>alert(1); setInterval(() => c.textContent = 'at ' + Date.now(), 20)</script>"),
        ("/poll", "<p>Live</p><script>setInterval(() => fetch('/feed?delay=200&t=' + Date.now()), 100)</script>"),
        ("/feed", ""),
        ("/ask", "<body><script>document.write(confirm('Delete?')); onbeforeunload = e => e.preventDefault()</script>"),
    ]);
    let (clock, poll, ask) = tokio::join!(chrome.text("/clock"), chrome.text("/poll"), chrome.text("/ask"));
    assert!(clock.strip_prefix("at ").is_some_and(|time| time.parse::<u64>().is_ok()), "{clock}");
    assert_eq!((&*poll, &*ask, &*chrome.text("/ask").await), ("Live", "false", "false"));
}

#[tokio::test]
async fn content_that_waits_for_scrolling_is_shown() {
    let observed = "<div style='height:40000px'></div><b id=n>0</b><div style='height:40000px'></div><script>
        const count = () => ++n.textContent < 12 && requestAnimationFrame(count);
        new IntersectionObserver(([e], o) => e.isIntersecting && (o.disconnect(), count()), { threshold: 1 }).observe(n)
        </script>";
    let listening =
        "<!doctype html><div style='height:5000px'></div><b id=n>0</b><script>addEventListener('scroll', () => {
        if (n.getBoundingClientRect().top < innerHeight) n.textContent = 57 })</script>";
    let chrome = TestBrowser::new(&[("/observed", observed), ("/listening", listening)]);
    // Of tabs in use at one time, only one is in front.
    let paths = ["/observed", "/listening", "/observed", "/listening"];
    assert_eq!(futures::future::join_all(paths.map(|path| chrome.text(path))).await, ["12", "57", "12", "57"]);
}

#[tokio::test]
async fn open_shadow_trees_are_read_as_shown() {
    let page = "<x-card><i slot=s>slotted</i><u>unused</u></x-card><noscript><b>no</b></noscript><script>
        customElements.define('x-card', class extends HTMLElement { constructor() { super();
        this.attachShadow({ mode: 'open' }).innerHTML = '<a href=/in>half \\ud83d</a> <slot name=s></slot>' } })</script>";
    let chrome = TestBrowser::new(&[("/", page)]);
    let html = chrome.render("/#fragment").await.html;
    let card = "<x-card><a href=\"/in\">half \u{fffd}</a> <slot name=\"s\"><i slot=\"s\">slotted</i></slot></x-card>";
    assert!(html.contains(&format!("{card}<noscript><b>no</b></noscript>")), "{html}");
}

#[tokio::test]
async fn redirects_errors_and_new_addresses_are_reported() {
    let chrome = TestBrowser::new(&[
        ("/old", ""),
        ("/new", "<p>Gone</p><script>missing()</script><script>Promise.reject(new Error('no data'))</script>"),
        ("/leaves", "<script>location.replace('/new?a&b')</script>"),
        ("/routes", "<a href=next>n</a><script>history.replaceState(0, '', '/docs/intro')</script>"),
        (
            "/reloads",
            "<body><script>document.cookie ? document.write('In') : (document.cookie = 'a=1', location.reload())</script>",
        ),
    ]);
    let new = chrome.render("/old?status=302&location=/new%3Fstatus%3D404").await;
    assert!(new.html.contains("<p>Gone</p>"), "{}", new.html);
    assert_eq!(
        new.script_errors,
        ["Uncaught ReferenceError: missing is not defined", "Uncaught (in promise) Error: no data"]
    );

    let leaves = chrome.render("/leaves").await;
    assert!(leaves.html.contains(r#"content="0; url=https://site.test/new?a&amp;b">"#), "{}", leaves.html);
    assert!(!leaves.html.contains("Gone") && leaves.script_errors.is_empty(), "{}", leaves.html);
    assert!(chrome.render("/routes").await.html.contains(r#"<base href="https://site.test/docs/intro">"#));
    assert_eq!(chrome.text("/reloads").await, "In");
}
