//! Gives agents a few narrow tools over the Model Context Protocol. It holds no policy: `sitemend_heal::agent` and the
//! write gate decide what an agent may read and write.
//!
//! `tools` lists the tools and their arguments, and [`ToolContext::answer`] runs one. [`McpServer`] speaks the protocol,
//! on a stream ([`serve_stream`]), over HTTP ([`serve_http`]) or in a fixer's sandbox ([`serve_fixer`]).

mod answer;
mod context;
mod dispatch;
mod fixer_socket;
mod http;
mod ledger_tools;
mod server;
mod site_tools;
mod stream;
mod tools;
mod writing_tools;

pub use self::answer::ToolAnswer;
pub use self::context::{ToolContext, ToolTarget};
pub use self::fixer_socket::{heal_request, serve_fixer};
pub use self::http::serve_http;
pub use self::server::McpServer;
pub use self::stream::serve_stream;
pub use self::tools::{ToolCall, ToolScope, WriteAccess};

/// The most that one message of a client may have.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
