//! The report as one page, for a browser, a printer or a mail program. The last knows only tables and simple styles.

use std::io::{self, Write};

use super::quoting::plain;
use super::sections::{MarkedText, ReportItem, ReportSection, ReportTopic};
use super::trend::TrendChart;
use super::{OwnerReport, number};

const STYLE: &str = include_str!("report.css");
const CHART_PIXELS: usize = 96;

pub(super) fn write(report: &OwnerReport, logo_source: Option<&str>, out: &mut dyn Write) -> io::Result<()> {
    let sender = escape(report.sender.as_deref().unwrap_or_default());
    let logo = logo_source.map(|source| format!(r#"<img src="{source}" alt="" height="48"><br>"#)).unwrap_or_default();
    let (title, site, period) = (escape(&report.title()), escape(&report.site_name), report.period.describe());
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; style-src 'unsafe-inline'; img-src data: cid:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<div class="sheet">
<table class="top" role="presentation"><tr>
<td><p class="kind">Website report</p><h1>{site}</h1><p class="period">{period}</p></td>
<td class="sender">{logo}{sender}</td>
</tr></table>
"#
    )?;
    for warning in &report.warnings {
        writeln!(out, r#"<p class="warning"><b>Needs attention.</b> {}</p>"#, escape(warning))?;
    }
    write_figures(report, out)?;
    writeln!(out, r#"<p class="summary">{}</p>"#, report.summary())?;
    report.trend.iter().try_for_each(|trend| write_trend(trend, out))?;
    for section in &report.sections {
        writeln!(out, "<h2>{}</h2>", section.title)?;
        section.topics.iter().try_for_each(|topic| write_topic(section, topic, out))?;
    }
    writeln!(out, "<p class=\"byline\">{}</p>\n</div>\n</body>\n</html>", escape(&report.byline()))
}

fn write_figures(report: &OwnerReport, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"<table class="figures" role="presentation"><tr>"#)?;
    for (class, figure, one, many) in [
        ("open", report.things.total, "thing to fix", "things to fix"),
        ("decide", report.things.need_decision, "needs your decision", "need your decision"),
        ("done", report.changes, "change made", "changes made"),
    ] {
        writeln!(
            out,
            r#"<td class="{class}"><b>{}</b> {}</td>"#,
            number(figure),
            if figure == 1 { one } else { many }
        )?;
    }
    writeln!(out, "</tr></table>")
}

fn write_trend(trend: &TrendChart, out: &mut dyn Write) -> io::Result<()> {
    let most = trend.columns.iter().map(|column| column.things_to_fix).max().unwrap_or(0).max(1);
    writeln!(out, "<h2>The trend</h2>\n<p>{}</p>\n<table class=\"chart\"><tr>", trend.sentence)?;
    for column in &trend.columns {
        let (figure, height) = (number(column.things_to_fix), (column.things_to_fix * CHART_PIXELS / most).max(1));
        // A printer leaves backgrounds out, and keeps borders.
        writeln!(out, r#"<td>{figure}<div style="border-top-width:{height}px"></div></td>"#)?;
    }
    let labels: String = trend.columns.iter().map(|column| format!("<th>{}</th>", column.label)).collect();
    writeln!(out, "</tr><tr>{labels}</tr></table>")
}

fn write_topic(section: &ReportSection, topic: &ReportTopic, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<h3>{}</h3>", escape(&topic.heading))?;
    if !topic.advice.is_empty() {
        writeln!(out, r#"<p class="advice">{}</p>"#, escape(&topic.advice))?;
    }
    let columns: Vec<usize> = (0..2).filter(|column| topic.has_columns()[*column]).collect();
    let width = if columns.len() == 2 { "narrow" } else { "" };
    let headings: String = columns.iter().map(|column| format!("<th>{}</th>", section.columns[*column])).collect();
    writeln!(out, r#"<table class="items"><thead><tr>{headings}<th class="{width}">Where</th></tr></thead><tbody>"#)?;
    for item in topic.shown_items() {
        let cell = |column: &usize| {
            let (text, tag) = [(&item.first, "del"), (&item.second, "ins")][*column];
            format!(r#"<td data-label="{}">{}</td>"#, section.columns[*column], marked(text, tag))
        };
        let cells: String = columns.iter().map(cell).collect();
        writeln!(out, r#"<tr>{cells}<td class="where" data-label="Where">{}</td></tr>"#, places(topic, item))?;
    }
    writeln!(out, "</tbody></table>")?;
    topic.rest().iter().try_for_each(|rest| writeln!(out, r#"<p class="rest">{rest}</p>"#))
}

fn marked(text: &MarkedText, tag: &str) -> String {
    if text.marked.is_empty() {
        return escape(&text.whole());
    }
    format!("{}<{tag}>{}</{tag}>{}", escape(&text.lead), escape(&text.marked), escape(&text.tail))
}

fn places(topic: &ReportTopic, item: &ReportItem) -> String {
    let (pages, rest) = topic.shown_pages(item);
    let lines = pages.iter().map(|page| {
        let quote = page.quote.as_ref().map(|quote| format!(": {}", escape(quote))).unwrap_or_default();
        format!(r#"<div><a href="{}">{}</a>{quote}</div>"#, escape(page.url.as_str()), escape(&page.title))
    });
    let remarks = rest.as_deref().into_iter().chain(item.remark).map(|text| format!("<div><i>{text}</i></div>"));
    lines.chain(remarks).collect()
}

/// Escapes for text, and for attributes in double quotes.
fn escape(text: &str) -> String {
    htmlize::escape_attribute(plain(text)).into_owned()
}
