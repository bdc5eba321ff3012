//! Whether a dead address is a slip for a living one. It decides only that a person must look, so it casts a wider
//! net than the report's hints, which must be right.

use sitemend_page::address_spelling::{last_segment, normalize};

/// The living route that `dead` most nearly matches, if any does. Both are a path and query.
pub fn near_match<'r>(dead: &str, routes: impl IntoIterator<Item = &'r str>) -> Option<&'r str> {
    let dead = normalize(dead);
    let name = last_segment(&dead);
    let slips = match name.chars().count() {
        0..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    let distance = |route: &str| {
        let route = normalize(route);
        let close = route.len().abs_diff(dead.len()) <= slips * 4;
        let typo = close.then(|| strsim::osa_distance(&route, &dead)).filter(|distance| *distance <= slips);
        // The same page under another folder: moved, or linked with a wrong prefix.
        let moved = name.len() >= 4 && name.contains(char::is_alphabetic) && last_segment(&route) == name;
        typo.or(moved.then_some(slips + 1))
    };
    routes.into_iter().filter_map(|route| Some((distance(route)?, route))).min().map(|(_, route)| route)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_matches_and_another_page_does_not() {
        let routes = ["/", "/blog/", "/blog/tripod-guide/", "/about/", "/blog/a/", "/caf%C3%A9/"];
        for (dead, near) in [
            ("/blog/tirpod-guide/", Some("/blog/tripod-guide/")),
            ("/blog/Tripod_Guide.html", Some("/blog/tripod-guide/")),
            ("/posts/2019/tripod-guide", Some("/blog/tripod-guide/")),
            ("/blgo/tripod-guide/).", Some("/blog/tripod-guide/")),
            ("/abuot", Some("/about/")),
            ("/about/index.html?x=1", Some("/about/")),
            ("/cafe/", Some("/caf%C3%A9/")),
            ("/blog/gone/", None),
            ("/blog/b/", None),
            ("/blog/lens-guide/", None),
            ("/?p=12", None),
        ] {
            assert_eq!(near_match(dead, routes), near, "{dead}");
        }
    }
}
