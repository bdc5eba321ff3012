//! One address, from its request to its entry in the graph.

use std::sync::Arc;

use reqwest::header::LINK;
use url::Url;

use super::anchors::Anchors;
use super::forms::{Forms, Readings, is_stub};
use super::graph::{Document, State, Trust};
use super::run::{Job, Run};
use crate::browser::{Decision, RenderError, is_script_shell};
use crate::crawl::{ACCEPT_ASSET, ACCEPT_IMAGE, ACCEPT_PAGE, Answer, Ask, Miss, Reply, Skip};
use crate::page::{LinkKind, Page, Unreadable, name_of};
use crate::rules::reader_error::Trouble;

pub const PANICKED: &str = "not read: sitemend failed on it; please report this";

pub fn parse(url: &Url, reply: &Reply) -> Result<Page, Unreadable> {
    let mut page = Page::from_response(url.clone(), reply.content_type(), &reply.body)?;
    for value in reply.headers.get_all(LINK) {
        page.add_link_header(&String::from_utf8_lossy(value.as_bytes()));
    }
    Ok(page)
}

impl Run {
    pub async fn visit(self: Arc<Self>, job: Job) {
        let accept = match job.roles.linked.filter(|_| !job.roles.navigable) {
            Some(LinkKind::Image) => ACCEPT_IMAGE,
            Some(kind) if !kind.is_document() => ACCEPT_ASSET,
            _ => ACCEPT_PAGE,
        };
        let is_known = |url: &Url| {
            let graph = &self.tally().graph;
            self.crawler.is_on_site(url)
                && graph.find(&self.crawler.scope.identity(url)).is_some_and(|id| graph[id].state.is_alive())
        };
        let ask = Ask {
            accept,
            standing: job.roles.standing(),
            fresh: job.roles.rechecked || !self.plan.follow,
            retries: !job.roles.rechecked || job.roles.is_busy,
            known: Some(&is_known),
            ..Ask::PAGE
        };
        let answer = self.crawler.fetch(&job.url, ask).await;
        self.receive(job, answer).await;
    }

    pub async fn receive(self: Arc<Self>, job: Job, answer: Answer) {
        let is_on_site = self.crawler.is_on_site(&answer.url);
        if is_on_site && !self.crawler.is_in_folder(&answer.url) {
            let health = &mut self.tally().health;
            match &answer.result {
                Ok(reply) if reply.is_html() => health.worked(),
                Ok(_) => {}
                Err(miss) => health.failed(job.id, miss, job.roles.navigable),
            }
        }
        if let Some(to) = self.soft_404.redirect_of(&job.url, &answer).filter(|_| self.is_audited(&job.url, job.roles))
            && let Some(faults) = self.faults_of(&job.url, Trouble::NotFoundRedirect(to.into()))
        {
            return self.tally().settle(job.id, State::Failing { faults, is_certain: true, rendered: false });
        }
        let has_landed = is_on_site
            && match &answer.result {
                Ok(_) => true,
                Err(miss) => matches!(miss, Miss::Unverified(doubt) if doubt.server_error().is_some()),
            };
        let Some(job) = (if has_landed { self.land(job, &answer) } else { Some(job) }) else { return };
        let id = job.id;
        let state = match answer.result {
            Ok(reply) if is_on_site && reply.is_whole => match self.read(job, reply).await {
                Ok(()) => return,
                Err(state) => state,
            },
            Ok(_) => State::Alive,
            Err(miss) => {
                let went_elsewhere = self.crawler.scope.identity(&answer.url) != job.url.as_str();
                State::Missed { miss, landing: went_elsewhere.then(|| answer.url.into()) }
            }
        };
        self.tally().settle(id, state);
    }

    /// After a redirect within the site, the answer belongs to where it ended. `None` if another task has that page.
    fn land(&self, job: Job, answer: &Answer) -> Option<Job> {
        let address = self.crawler.scope.identity(&answer.url);
        if address == job.url.as_str() {
            return Some(job);
        }
        let mut tally = self.tally();
        let to = tally.graph.intern(&address);
        let from = tally.graph[job.id].roles;
        let keeps_fragment = answer.url.fragment().is_none();
        tally.graph[job.id].state = State::Moved { to, is_permanent: answer.has_moved, keeps_fragment };
        let landing = &mut tally.graph[to];
        landing.roles.navigable |= from.navigable;
        if !landing.state.is_unasked() {
            return None;
        }
        if matches!(landing.state, State::Idle) && !landing.roles.listed {
            (landing.trail, landing.roles.trap) = (job.trail, from.trap);
        }
        landing.roles.seeded |= from.seeded && !self.plan.follow && self.crawler.scope.contains(&answer.url);
        Some(tally.take(to))
    }

    /// Settles the job itself, or returns the state that it should have.
    async fn read(self: &Arc<Self>, job: Job, reply: Reply) -> Result<(), State> {
        let is_judged = match reply.is_css() {
            true => job.roles.seeded || self.plan.follow && job.roles.trap.is_none(),
            false => self.is_audited(&job.url, job.roles),
        };
        if !(reply.is_html() || reply.is_css() && is_judged) {
            return Err(State::Alive);
        }
        if is_judged && !self.is_affordable(&reply) {
            return Err(State::missed(Skip::Unvisited));
        }
        let mut readings = Readings::default();
        if is_judged && reply.is_html() {
            let get = |url: Url| async move { self.crawler.get(&url).await };
            readings = self.sources.read_for(&job.url, get).await;
        }
        // Most pages are parsed, judged and dropped in one turn on a core, while they are still in its cache.
        let streamed = self.compute(move |run| {
            let served = parse(&job.url, &reply)?;
            if !is_judged {
                let document = run.anchors_only(&served);
                run.tally().settle(job.id, State::Read(document));
                return Ok(None);
            }
            let forms = Forms::new(served, readings);
            if reply.is_html() && (run.must_render(&job) || run.renderer.is_possible(&forms.served)) {
                return Ok(Some((job, reply, forms)));
            }
            run.judge(&job, forms);
            Ok(None)
        });
        let panicked = || State::unverified(PANICKED);
        let unreadable = |error: Unreadable| State::unverified(format!("not read: {error}"));
        let Some((job, reply, mut forms)) = streamed.await.ok_or_else(panicked)?.map_err(unreadable)? else {
            return Ok(());
        };
        loop {
            self.render(&job, &reply, &mut forms).await;
            let job = job.clone();
            match self.compute(move |run| run.judge(&job, forms)).await.ok_or_else(panicked)? {
                Some(undecided) => forms = undecided,
                None => return Ok(()),
            }
        }
    }

    /// Queued pages hold their place in the budget. This stops the rest: stylesheets, and images that are pages.
    fn is_affordable(&self, reply: &Reply) -> bool {
        let (mut tally, most) = (self.tally(), self.config.crawl.max_pages.get());
        tally.stylesheets += usize::from(reply.is_css());
        if reply.is_css() { tally.stylesheets <= most.max(1_000) } else { tally.pages < most }
    }

    fn must_render(&self, job: &Job) -> bool {
        self.renderer.is_required(&job.url)
            || job.roles.watched && self.plan.watch.get(name_of(&job.url)) == Some(&true)
    }

    async fn render(&self, job: &Job, reply: &Reply, forms: &mut Forms) {
        let served = &forms.served;
        let catch_all = self.catch_all_like(job, served).filter(|known| !known.is_conclusive(served));
        let is_needed = self.must_render(job) || catch_all.is_some() || is_script_shell(served);
        let is_second_look = std::mem::take(&mut forms.may_look_again);
        if !is_needed && !is_second_look {
            forms.decision = self.renderer.decide(served).await;
            if matches!(forms.decision, Decision::Stream) {
                forms.may_look_again = self.renderer.is_available();
                return;
            }
        }
        match self.renderer.render(&job.url, reply).await {
            Ok(shown) => {
                if let Some(known) = catch_all {
                    forms.is_catch_all = known.matches_rendered(&self.renderer, &shown.page).await;
                }
                forms.shown = Some(shown);
            }
            Err(RenderError::Unavailable(_)) => {
                self.renderer.count_missed();
                forms.doubt = is_needed.then(|| "it needs Chrome to be read".into());
            }
            Err(error) => forms.doubt = Some(error.to_string()),
        }
    }

    /// For a page that is not judged, or not rendered.
    pub fn anchors_only(&self, served: &Page) -> Document {
        let trust = if is_stub(served) {
            Trust::None
        } else if self.renderer.is_possible(served) || self.renderer.is_required(&served.url) {
            Trust::UntilRendered
        } else if is_script_shell(served) {
            Trust::None
        } else {
            Trust::Complete
        };
        Document { anchors: Anchors::of(served), trust, rendered: false }
    }
}
