//! The report as a spreadsheet: a row for each item on each of its pages, with the addresses that the page leaves out.

use std::io::{self, Write};

use sitemend_base::wording::count;

use super::OwnerReport;
use super::quoting::plain;
use crate::formats::csv::{BYTE_ORDER_MARK, cell};

const COLUMNS: [&str; 10] = [
    "Part",
    "Topic",
    "Date",
    "Page",
    "What is or was wrong",
    "Your decision, or how it is now",
    "Note",
    "Address of the page",
    "Address of the link",
    "New or suggested address",
];

pub(super) fn write(report: &OwnerReport, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(BYTE_ORDER_MARK)?;
    let mut table = csv::Writer::from_writer(out);
    let mut row = |cells: &[&str]| {
        let padded = cells.iter().chain(std::iter::repeat(&"")).take(COLUMNS.len());
        table.write_record(padded.map(|text| cell(&plain(text))))
    };
    row(&COLUMNS)?;
    let today = report.period.date(report.period.now).to_string();
    row(&["Summary", &report.title(), &today, "", &report.summary(), "", &report.byline()])?;
    report.warnings.iter().try_for_each(|warning| row(&["Needs attention", "", &today, "", warning]))?;
    for section in &report.sections {
        for (topic, item) in section.topics.iter().flat_map(|topic| topic.items.iter().map(move |item| (topic, item))) {
            let date = item.mended_at.map(|at| report.period.date(at).to_string()).unwrap_or_default();
            let [old, new] = item.addresses.each_ref().map(|address| address.as_deref().unwrap_or_default());
            let (first, second) = (item.first.whole(), item.second.whole());
            let mut on_page = |title: &str, note: &str, address: &str| {
                row(&[section.title, &topic.heading, &date, title, &first, &second, note, address, old, new])
            };
            for page in &item.pages {
                on_page(&page.title, page.quote.as_deref().or(item.remark).unwrap_or_default(), page.url.as_str())?;
            }
            if item.more_pages > 0 {
                on_page(&format!("and {}", count(item.more_pages, "more page")), "", "")?;
            } else if item.pages.is_empty() {
                on_page("", item.remark.unwrap_or_default(), "")?;
            }
        }
    }
    for column in report.trend.iter().flat_map(|trend| &trend.columns) {
        row(&[
            "The trend",
            "",
            &column.day.to_string(),
            "",
            &format!("{} to fix", count(column.things_to_fix, "thing")),
        ])?;
    }
    table.flush()
}
