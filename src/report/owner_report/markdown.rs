//! The report as Markdown, with tables.

use std::io::{self, Write};

use super::quoting::plain;
use super::sections::{ReportItem, ReportSection, ReportTopic};
use super::{OwnerReport, number};

pub(super) fn write(report: &OwnerReport, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# {}\n\n{}", escape(&report.title()), escape(&report.byline()))?;
    for warning in &report.warnings {
        writeln!(out, "\n> **Needs attention.** {}", escape(warning))?;
    }
    writeln!(out, "\n{}", report.summary())?;
    if let Some(trend) = &report.trend {
        writeln!(out, "\n## The trend\n\n{}\n\n| Day | Things to fix |\n| --- | --: |", trend.sentence)?;
        for column in &trend.columns {
            writeln!(out, "| {} | {} |", column.label, number(column.things_to_fix))?;
        }
    }
    for section in &report.sections {
        writeln!(out, "\n## {}", section.title)?;
        section.topics.iter().try_for_each(|topic| write_topic(section, topic, out))?;
    }
    Ok(())
}

fn write_topic(section: &ReportSection, topic: &ReportTopic, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n### {}\n", escape(&topic.heading))?;
    if !topic.advice.is_empty() {
        writeln!(out, "{}\n", escape(&topic.advice))?;
    }
    let mut row = |cells: [String; 2], last: String| {
        let used = cells.into_iter().zip(topic.has_columns()).filter(|(_, is_used)| *is_used);
        writeln!(out, "| {} |", used.map(|(cell, _)| cell).chain([last]).collect::<Vec<_>>().join(" | "))
    };
    row(section.columns.map(String::from), "Where".into())?;
    row(["---".into(), "---".into()], "---".into())?;
    for item in topic.shown_items() {
        row([&item.first, &item.second].map(|text| escape(&text.whole())), places(topic, item))?;
    }
    topic.rest().iter().try_for_each(|rest| writeln!(out, "\n{rest}"))
}

fn places(topic: &ReportTopic, item: &ReportItem) -> String {
    let (pages, rest) = topic.shown_pages(item);
    let links = pages.iter().map(|page| {
        let quote = page.quote.as_ref().map(|quote| format!(": {}", escape(quote))).unwrap_or_default();
        let address = page.url.as_str().replace('\\', "%5C").replace('|', "%7C").replace('`', "%60");
        format!("[{}](<{address}>){quote}", escape(&page.title))
    });
    links.chain(rest).chain(item.remark.map(String::from)).collect::<Vec<_>>().join("; ")
}

/// Escapes what could be markup within a line.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(text).chars() {
        if "\\`*_~[]<>&|#${}^@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    proptest! {
        #![proptest_config(sitemend_base::seeded(500))]

        #[test]
        fn a_sites_text_stays_text_in_its_own_cell(text in r#"([ a\n\\`*_~<>\[\]()!#@&;:/.|$^-]|<b>|&lt;){0,24}"#) {
            let table = format!("| h |\n| --- |\n| x{}x |", escape(&text));
            let options = Options::all() - Options::ENABLE_SMART_PUNCTUATION;
            let mut shown = String::new();
            for event in Parser::new_ext(&table, options) {
                match event {
                    Event::Text(plain) => shown += &plain,
                    Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell) | Event::End(_) => {}
                    markup => prop_assert!(false, "{markup:?}"),
                }
            }
            prop_assert_eq!(shown, format!("hx{}x", text.replace('\n', " ")));
        }
    }
}
