//! Messages that no sound client sends.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{ALLOW_ALL, WALKS, blog};

#[test]
fn a_malformed_or_oversized_message_gets_an_error_and_changes_nothing() {
    let blog = blog("heal", ALLOW_ALL);
    let mut server = blog.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut answers) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |line: &[u8]| -> Value {
        input.write_all(&[line, b"\n"].concat()).unwrap();
        serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap()
    };
    let request = |method: &str, params: Value| {
        json!({ "jsonrpc": "2.0", "method": method, "params": params, "id": 7 }).to_string()
    };
    assert_eq!(ask(b"hello")["error"]["code"], -32700);
    let client =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    assert_eq!(ask(request("initialize", client).as_bytes())["result"]["serverInfo"]["name"], "sitemend");

    let fix =
        request("tools/call", json!({ "name": "fix_link", "arguments": { "target": "/gone/", "to": "/about/" } }));
    let padded = |bytes: usize| fix.replacen(',', &format!(",{}", " ".repeat(bytes)), 1);
    for (line, code, id) in [
        (fix.as_bytes()[..fix.len() - 1].to_vec(), -32700, json!(null)),
        (b"\xff\xfe".to_vec(), -32700, json!(null)),
        (b"{\"id\": 7}".to_vec(), -32600, json!(7)),
        ("[".repeat(100_000).into_bytes(), -32700, json!(null)),
        (padded(5 << 20).into_bytes(), -32600, json!(7)),
        (padded(40 << 20).into_bytes(), -32600, json!(null)),
    ] {
        let answer = ask(&line);
        assert_eq!((&answer["error"]["code"], &answer["id"]), (&json!(code), &id), "{answer}");
    }
    assert_eq!(ask(request("tools/call", json!({ "name": "list_bugs" })).as_bytes())["result"]["isError"], false);
    drop(input);
    assert!(server.wait().unwrap().success());
    assert_eq!(blog.source("a"), WALKS);
}
