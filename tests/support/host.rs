//! A scripted web server on loopback, for the faults that a real one will not produce on demand.
//!
//! Routes are TOML. A key is a path with its query, or a prefix that ends in `*`; anything else is a 404. A value is
//! the content of an ordinary page, a [`Reply`], or a list of replies of which the first that applies answers.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;

const PAGE_TOP: &str = "<!doctype html><html lang=\"en\"><head><meta charset=\"utf-8\"><title>The page {path}</title>";
const PAGE_LEAD: &str = "</head><body><main><h1>The page {path}</h1><p>Some ordinary sentences about walking in the \
    hills, so that there is something here to read.</p>\n";

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Reply {
    /// `head` and `body` go into an ordinary page.
    head: String,
    body: String,
    /// The whole body, in place of an ordinary page.
    raw: Option<String>,
    status: Option<u16>,
    #[serde(rename = "type")]
    content_type: Option<String>,
    headers: BTreeMap<String, String>,
    /// The body's encoding, by its WHATWG label.
    encoding: Option<String>,
    gzip: bool,
    /// The body is this many times as long.
    repeat: Option<usize>,
    /// Seconds before the answer.
    delay: f64,
    /// Hangs up without an answer.
    drop: bool,
    /// Hangs up halfway through the body.
    cut: bool,
    endless: bool,
    /// Applies only if each of these request headers holds this text.
    if_header: BTreeMap<String, String>,
    /// Applies only to the first so many requests for the path.
    if_first: Option<usize>,
    /// Applies only once the host has had so many requests in all.
    if_after: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub method: String,
    /// The path with its query. Through a proxy, it is the whole address.
    pub path: String,
    /// The headers, with their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub at: Instant,
}

#[derive(Default)]
struct HostState {
    routes: Mutex<BTreeMap<String, Vec<Reply>>>,
    names: Mutex<BTreeMap<String, String>>,
    log: Mutex<Vec<Request>>,
    is_stopped: AtomicBool,
}

pub(crate) struct ScriptedHost {
    /// The server's origin, such as `http://127.0.0.1:40123`.
    pub origin: String,
    address: SocketAddr,
    shared: Arc<HostState>,
}

impl ScriptedHost {
    /// In a reply, `{site}` is this host's origin, `{path}` the path asked for, and `{next}` its last number plus one.
    pub(crate) fn start(routes: &str) -> Self {
        let host = Self::empty();
        host.set(routes);
        host
    }

    /// Starts a host with no routes. To the crawler, each port is another host.
    pub(crate) fn empty() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, shared) = (listener.local_addr().unwrap(), Arc::<HostState>::default());
        let host = Self { origin: format!("http://{address}"), address, shared: shared.clone() };
        host.name("site", &host.origin);
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !shared.is_stopped.load(Ordering::SeqCst)).flatten() {
                let shared = shared.clone();
                // A client may hang up whenever it likes.
                thread::spawn(move || shared.serve_connection(stream).ok());
            }
        });
        host
    }

    /// Adds routes, or replaces those with the same keys.
    pub(crate) fn set(&self, routes: &str) {
        self.set_table(routes.parse().unwrap());
    }

    pub(crate) fn set_table(&self, routes: toml::Table) {
        let reply = |value| match value {
            toml::Value::String(body) => Reply { body, ..Reply::default() },
            table => table.try_into().unwrap(),
        };
        self.shared.routes.lock().unwrap().extend(routes.into_iter().map(|(path, value)| match value {
            toml::Value::Array(replies) => (path, replies.into_iter().map(reply).collect()),
            one => (path, vec![reply(one)]),
        }));
    }

    /// Gives `{name}` a meaning in replies.
    pub(crate) fn name(&self, name: &str, value: &str) {
        self.shared.names.lock().unwrap().insert(format!("{{{name}}}"), value.into());
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        self.shared.fill(text, "")
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// Returns the requests for a path, or for a prefix that ends in `*`.
    pub(crate) fn requests(&self, path: &str) -> Vec<Request> {
        self.shared.log.lock().unwrap().iter().filter(|request| matches(path, &request.path)).cloned().collect()
    }
}

impl Drop for ScriptedHost {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::SeqCst);
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

fn matches(key: &str, path: &str) -> bool {
    key.strip_suffix('*').map_or(key == path, |prefix| path.starts_with(prefix))
}

impl HostState {
    fn serve_connection(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream.try_clone()?);
        while let Some(request) = read_request(&mut reader).filter(|_| !self.is_stopped.load(Ordering::SeqCst)) {
            let reply = self.choose(&request);
            thread::sleep(Duration::from_secs_f64(reply.delay));
            if reply.drop {
                break;
            }
            let body = self.body_of(&reply, &request.path)?;
            let mut head = format!("HTTP/1.1 {} Scripted\r\n", reply.status.unwrap_or(200));
            let content_type = reply.content_type.as_deref().unwrap_or("text/html; charset=utf-8");
            let length = if reply.endless { String::new() } else { body.len().to_string() };
            let given = reply.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            for (name, value) in [("Content-Type", content_type), ("Content-Length", &length)].into_iter().chain(given)
            {
                for line in value.lines() {
                    head += &format!("{name}: {}\r\n", self.fill(line, &request.path));
                }
            }
            let sent = if request.method == "HEAD" { 0 } else { body.len() / if reply.cut { 2 } else { 1 } };
            stream.write_all(&[head.as_bytes(), b"\r\n", &body[..sent]].concat())?;
            if reply.endless {
                loop {
                    stream.write_all(&[b'x'; 1 << 16])?;
                }
            } else if reply.cut {
                break;
            }
        }
        Ok(())
    }

    fn choose(&self, request: &Request) -> Reply {
        let mut log = self.log.lock().unwrap();
        let (all, same) = (log.len(), log.iter().filter(|earlier| earlier.path == request.path).count());
        log.push(request.clone());
        let has = |(name, text): (&String, &String)| {
            request.headers.get(&name.to_lowercase()).is_some_and(|value| value.contains(text))
        };
        let applies = |reply: &&Reply| {
            reply.if_header.iter().all(has) && reply.if_first.is_none_or(|first| same < first) && all >= reply.if_after
        };
        let routes = self.routes.lock().unwrap();
        let longest = || routes.iter().filter(|(key, _)| matches(key, &request.path)).max_by_key(|(key, _)| key.len());
        let replies = routes.get(&request.path).or_else(|| Some(longest()?.1));
        let missing = || Reply { status: Some(404), raw: Some("<h1>Nothing here</h1>".into()), ..Reply::default() };
        replies.and_then(|replies| replies.iter().find(applies)).cloned().unwrap_or_else(missing)
    }

    fn body_of(&self, reply: &Reply, path: &str) -> io::Result<Vec<u8>> {
        let page = || format!("{PAGE_TOP}{}{PAGE_LEAD}{}</main></body></html>", reply.head, reply.body);
        let text = self.fill(&reply.raw.clone().unwrap_or_else(page), path);
        let bytes = match reply.encoding.as_deref() {
            Some("utf-16le") => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(label) => encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(&text).0.into_owned(),
            None => text.into_bytes(),
        };
        let bytes = bytes.repeat(reply.repeat.unwrap_or(1));
        if !reply.gzip {
            return Ok(bytes);
        }
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(&bytes)?;
        packer.finish()
    }

    fn fill(&self, text: &str, path: &str) -> String {
        let number = path.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u64>().ok());
        let text = text.replace("{path}", path).replace("{next}", &(number.unwrap_or(0) + 1).to_string());
        self.names.lock().unwrap().iter().fold(text, |text, (name, value)| text.replace(name, value))
    }
}

fn read_request(reader: &mut BufReader<TcpStream>) -> Option<Request> {
    let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let mut words = first.split(' ').map(String::from);
    let header =
        |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let length = headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    io::copy(&mut reader.take(length), &mut io::sink()).ok()?;
    Some(Request { method: words.next()?, path: words.next()?, headers, at: Instant::now() })
}
