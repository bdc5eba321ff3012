//! `reader-error`: a page that fails its reader. Whoever fetched the page supplies what only fetching can show.
//!
//! An image or a frame that answers 5xx is unverified, as is a 503 with `Retry-After`. Pages whose immediate meta
//! refreshes lead back to themselves are a redirect loop, unless one of them sets a cookie.

mod blank;
mod crash;
mod soft_404;

use sitemend_base::wording::shorten;
use sitemend_page::Page;

pub use self::blank::{is_blank, is_unmounted};
pub use self::soft_404::NotFoundPage;
use crate::RuleOutcome;
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance};
use crate::findings::Occurrence;

pub(crate) static RULE: BuiltinRule = BuiltinRule {
    name: "reader-error",
    aliases: "page-error server-error render-error broken-page soft-404",
    check,
    subject: RuleSubject::WholePage,
    repair: RepairMethod::None,
    depends_on_headers: false,
    word_allowance: |_, _, _| WordAllowance::default(),
    guard_advice: "run `sitemend audit` on a preview before each deploy",
};

const SEE_LOG: &str = "look in the server's error log";

/// What fetching or rendering a page showed.
#[derive(Clone, Debug)]
pub enum PageProblem {
    /// The page answers with this status, such as "500 Internal Server Error".
    ServerError(String),
    RedirectLoop,
    /// The sitemap lists the page, and it answers with this status.
    Gone(String),
    /// The page is the site's answer for an address that does not exist.
    NotFoundPage,
    /// The page redirects to this address, as every address that does not exist does.
    NotFoundRedirect(String),
    /// The page's scripts have run and shown nothing. This holds the first error that they threw.
    NothingShown(Option<String>),
}

fn check(&RuleContext { page, facts, .. }: &RuleContext, outcome: &mut RuleOutcome) {
    // A draft has no reader yet, and may well be empty.
    if page.stored {
        outcome.applied = false;
        return;
    }
    let found = match (&facts.fetch_problem, crash::find(page)) {
        (_, Some((offset, excerpt))) => {
            let (line, column) = page.line_and_column(offset);
            let message = "shows a program's error in place of its content";
            Some(Occurrence { line, column, excerpt, ..page_occurrence("crash", message, SEE_LOG) })
        }
        (Some(problem), None) => Some(problem_occurrence(page, problem)),
        (None, None) => (is_blank(page) && !page.has_element(&["script"])).then(blank_page),
    };
    outcome.occurrences.extend(found);
}

pub fn is_crashed(page: &Page) -> bool {
    crash::find(page).is_some()
}

fn problem_occurrence(page: &Page, problem: &PageProblem) -> Occurrence {
    const RESTORE: &str = "restore the page, or remove the links to it and answer 404";
    match problem {
        PageProblem::ServerError(status) => {
            page_occurrence("server-error", &format!("keeps answering {status}"), SEE_LOG)
        }
        PageProblem::RedirectLoop => {
            page_occurrence("redirect-loop", "redirects without end", "correct the redirect rules")
        }
        PageProblem::Gone(status) => page_occurrence(
            "gone",
            &format!("is in the sitemap, but answers {status}"),
            "restore the page, or take it out of the sitemap",
        ),
        PageProblem::NotFoundPage => Occurrence {
            excerpt: shorten(&page.body().text(), 120).into(),
            ..page_occurrence("soft-404", "answers 200, but with the site's page for an unknown address", RESTORE)
        },
        PageProblem::NotFoundRedirect(to) => {
            page_occurrence("soft-404", &format!("redirects to {to}, as every unknown address does"), RESTORE)
        }
        PageProblem::NothingShown(Some(error)) => Occurrence {
            excerpt: shorten(error.lines().next().unwrap_or_default(), 160).into(),
            ..page_occurrence("script-crash", "shows no content, because its script fails", "mend the script")
        },
        PageProblem::NothingShown(None) => blank_page(),
    }
}

fn blank_page() -> Occurrence {
    page_occurrence("blank", "has nothing to read or look at", "restore its content, or remove the links to it")
}

/// Makes an occurrence for a fault of the page as a whole.
fn page_occurrence(key: &str, message: &str, fix: &str) -> Occurrence {
    let message = format!("the page {message}");
    Occurrence { key: key.into(), line: 1, column: 1, message, fix: Some(fix.into()), ..Occurrence::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RuleFacts, RuleSet, Slug};

    fn fault(html: &str) -> Option<String> {
        let outcome = RuleSet::sample("").check_rule(&Slug::ReaderError, &Page::sample(html), &RuleFacts::sample());
        outcome.occurrences.first().map(|found| found.key.clone())
    }

    #[test]
    fn a_page_is_blank_only_without_text_sights_scripts_and_redirects() {
        for html in
            ["", "<title>Shop</title><body>\n&nbsp;<div></div><!-- x -->", "<style>p{}</style><input type=hidden>"]
        {
            assert_eq!(fault(html).as_deref(), Some("blank"), "{html}");
        }
        for html in [
            "ok",
            "<img src=a.png>",
            "<frameset><frame src=a></frameset>",
            "<div style='background:url(a.jpg)'></div>",
            "<div id=app></div><script src=a.js></script>",
            "<meta http-equiv=refresh content='0;url=/b'>",
        ] {
            assert_eq!(fault(html), None, "{html}");
        }
    }

    #[test]
    fn crashes_of_the_common_stacks_are_recognised() {
        for html in [
            "<nav><a href=/>Home</a></nav><main><h1>Prices</h1><br />\n<b>Fatal error</b>:  Out of memory in <b>/a.php</b> on line <b>9</b><br />\n",
            "Warning: include(x) failed in /a.php on line 2\nParse error: unexpected '}' in /a.php on line 4",
            "<main><b>Fatal error</b>: Uncaught TypeError in <b>/a.php</b> on line <b>3</b></main><footer>Us</footer>",
            "<pre>Traceback (most recent call last):\n  File \"app.py\", line 8, in view\nKeyError: 'id'</pre>",
            "<title>Error</title><pre>TypeError: x is undefined<br> &nbsp; &nbsp;at view (/srv/app.js:4:11)</pre>",
            "java.lang.NullPointerException\n\tat shop.Cart.total(Cart.java:41)",
            "<h1>Server Error in '/' Application.</h1><h2>Runtime Error</h2>",
            "<title>Database Error</title><h1>Error establishing a database connection</h1>",
            "<center><h1>502 Bad Gateway</h1></center><hr><center>nginx</center>",
            "<nav>Home</nav><div class=wp-die-message><p>There has been a critical error on this website.</p></div>",
            "<h2>Application error: a client-side exception has occurred (see the console).</h2>",
        ] {
            assert_eq!(fault(html).as_deref(), Some("crash"), "{html}");
        }
    }

    #[test]
    fn a_page_about_an_error_is_not_one() {
        for html in [
            "<p>You may see:</p><pre>Fatal error: Uncaught Error in a.php on line 3",
            "<main><h1>Fatal error: Out of memory in a.php on line 3</h1><p>Raise the limit.</p></main>",
            "<h1>Help</h1><p>I get <b>Fatal error</b>: no memory in <b>a.php</b> on line <b>3</b></p><p>Any idea?</p>",
            "<h1>Help</h1><p>I get Fatal error: no memory in a.php on line 3",
            "<main><pre>Traceback (most recent call last):\n File \"a.py\", line 1</pre><p>Read it upwards.</p></main>",
            "<main><h1>500 Internal Server Error</h1><p>The status for a fault of the server.</p></main>",
            "<h1>Error establishing a database connection: a cure</h1><p>Check the password.</p>",
            "<h1>Error</h1><p>The talk starts at half past, 10:30: be early.</p>",
        ] {
            assert_eq!(fault(html), None, "{html}");
        }
    }

    #[test]
    fn an_empty_mount_counts_only_where_it_is_all_the_content() {
        let unmounted = |html: &str| is_unmounted(&Page::sample(html));
        assert!(unmounted(
            "<header><img src=logo.png>The long name of our little shop</header><div id=app>Loading…</div>"
        ));
        assert!(!unmounted("<p>A whole article, with a widget below it.</p><div id=app></div>"));
        assert!(!unmounted("<main><h1>Hi</h1></main>"));
    }
}
