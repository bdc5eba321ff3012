//! The values of `--format`.

use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde::{Deserialize, Serialize};
use sitemend_report::ReportFormat;
use sitemend_report::redirects::RedirectServer;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub(super) enum OutputFormat {
    Report(ReportFormat),
    /// Only `redirects` prints this.
    Rules(RedirectServer),
}

impl ValueEnum for OutputFormat {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<OutputFormat>> = LazyLock::new(|| {
            let reports = ReportFormat::value_variants().iter().copied().map(OutputFormat::Report);
            reports.chain(RedirectServer::value_variants().iter().copied().map(OutputFormat::Rules)).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Report(format) => format.to_possible_value(),
            Self::Rules(server) => server.to_possible_value(),
        }
    }
}
