use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};

use reqwest::header::CONTENT_TYPE;

use super::*;

const PROSE: &str = "<p>A short field report on lenses, tripods and the weather, long enough to be a page of its own, \
    and then a little longer.</p>";

#[tokio::test]
async fn chrome_itself_reaches_nothing() {
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (host, stun) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
    let page = format!(
        "{PROSE}<link rel=preconnect href=http://{host}><link rel=prefetch href=http://{host}/prefetch>
        <iframe src=http://{host}/frame></iframe><object data=http://{host}/object></object>
        <video src=http://{host}/video autoplay></video><a id=popup href=http://{host}/popup target=_blank></a>
        <script type=speculationrules>{{\"prerender\":[{{\"urls\":[\"/next\"]}}],\"prefetch\":[{{\"urls\":[\"/next\"]}}]}}</script>
        <script>popup.click(); open('http://{host}/open'); navigator.sendBeacon('http://{host}/beacon')</script>
        <script>new WebSocket('ws://{host}/socket'); new EventSource('http://{host}/events')</script>
        <script>navigator.serviceWorker.register('/sw.js')</script>
        <script>new SharedWorker('/sw.js')</script>
        <script>const peer = new RTCPeerConnection({{ iceServers: [{{ urls: 'stun:{stun}' }}] }});
            peer.createDataChannel(''); peer.setLocalDescription()</script>
        <script>new Worker(URL.createObjectURL(new Blob([`new WebSocket('ws://{host}/worker')`])))</script>
        <script>fetch('/wait?delay=1000')</script>"
    );
    let chrome = TestBrowser::new(&[("/", &page), ("/wait", "")]);
    // On loopback, Chrome's own rules against mixed content and local addresses would not stop these.
    let rendered = chrome.browser.render(&format!("http://{host}/").parse().unwrap(), None).await.unwrap();
    assert_eq!(chrome.asked(), [format!("GET http://{host}/"), format!("GET http://{host}/wait?delay=1000")]);
    assert!(rendered.withheld.contains(&format!("ws://{host}/socket: WebSockets are not opened")));
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(udp.recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn only_what_rules_need_is_fetched_and_only_once() {
    let page = "<link rel=stylesheet href=/a.css><link rel=icon href=/i.png><script src=/a.js></script>
        <script src=https://www.googletagmanager.com/gtm.js onerror=\"document.write('blocker')\"></script>
        <script>fetch('https://region1.google-analytics.com/g')</script><script src=https://cdn.test/refused.js></script>
        <img src=/a.png onerror=\"this.src = '/fallback.png'\">Text";
    let style = "@font-face { font-family: f; src: url(/f.woff2) } body { font-family: f; background: url(/b.png) }";
    let chrome = TestBrowser::new(&[("/a", page), ("/b", page), ("/a.css", style), ("/a.js", "")]);
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, "text/html".parse().unwrap())]);
    let served = BrowserResponse { status: StatusCode::OK, headers, body: "<script src=/a.js></script>Served".into() };
    let (a, _) = tokio::join!(chrome.render("/a"), chrome.render("/b"));
    let c = chrome.browser.render(&format!("{SITE}/c|d").parse().unwrap(), Some(served)).await.unwrap();

    let mut asked = chrome.asked();
    asked.retain(|line| !line.contains("refused"));
    assert_eq!(asked, ["GET /a", "GET /a.css", "GET /a.js", "GET /b"]);
    assert_eq!(a.withheld, ["https://cdn.test/refused.js: not allowed"]);
    assert!(a.html.contains("src=\"/a.png\"") && c.html.contains("Served"));
    assert_eq!(sitemend_page::Page::sample(&a.html).body().text(), "Text");
}

#[tokio::test]
async fn a_page_posts_only_what_it_needs_to_show_its_content() {
    let post = "const post = (url, body) => fetch(url, { method: 'POST', body }).then(r => r.text());";
    let full = format!(
        "{PROSE}<form id=f method=post action=/form></form><script>{post} post('/rpc'); fetch('/rpc', {{ method: 'DELETE' }});
        post('/graphql', '{{\"query\":\"{{ a }}\"}}'); onload = () => f.submit()</script>"
    );
    let shell = format!(
        "<p id=a></p><script>{post} post('/api/views'); post('/rpc', 'é').then(t => a.textContent = t)</script>"
    );
    let chrome = TestBrowser::new(&[("/full", &full), ("/shell", &shell), ("/rpc", "Listed"), ("/graphql", "")]);
    chrome.render("/full").await;
    assert_eq!(chrome.asked(), ["GET /full", "POST /graphql"]);

    locked(&chrome.pages.asked).clear();
    assert_eq!(chrome.text("/shell").await, "Listed");
    assert_eq!(chrome.asked(), ["GET /shell", "GET /shell", "POST /rpc"]);
    assert_eq!(locked(&chrome.pages.asked).last().unwrap().body, "é");
}

#[tokio::test]
async fn a_page_gets_its_cookies_back() {
    let chrome = TestBrowser::new(&[("/", "Text<script>fetch('/api')</script>"), ("/api", "")]);
    chrome.render("/?set-cookie=session%3D1").await;
    let headers = locked(&chrome.pages.asked)[1].headers.clone();
    assert_eq!(headers["cookie"], "session=1");
    assert!(!headers.contains_key("user-agent"));
}
